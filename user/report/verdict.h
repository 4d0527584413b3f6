/* Whether a recording keeps to its limits. It never passes on nothing. */
#pragma once

#include "filter_check.h"
#include "report.h"

extern const struct table_type violations_table;

/* Judges the report's tally, if the rules have a limit. */
void verdict_add(struct report *report, struct filter_check filters);
