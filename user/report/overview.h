/* What a report says whatever its analyses: the processes, how they were recorded, what the filters
 * left out, and the doubts about the log. */
#pragma once

#include "loaded.h"
#include "report.h"

extern const struct table_type ignored_table, processes_table;

/* Before the analyses, and after them. */
void overview_begin(struct report *report);
void overview_end(struct report *report, const struct loaded *loaded);

/* The line that says which filters are on, if any is. */
void overview_add_filters(struct report *report);
