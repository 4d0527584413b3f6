/* Whether a recording keeps to its limits. It never passes on nothing. */
#pragma once

#include "filter_check.h"
#include "report.h"

extern const struct table_type violations_table;

/* Judges the report's tally, if the rules have a limit. */
void verdict_add(struct report *report, struct filter_check filters);

/* The status, its text and its figures. `findings` is what was checked, as a part of a sentence. */
void verdict_set(struct report *report, bool is_broken, const GPtrArray *doubts,
                 const char *findings);

/* For a tally with a handoff. The caller frees the result. */
char *verdict_handoff_doubt(const struct tally *tally);
