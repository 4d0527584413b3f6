/* Where requests spend their time: by await, by line, and the slowest one by one. */
#pragma once

#include "route_rows.h"

extern const struct table_type awaits_table, request_lines_table, slowest_table;
extern const struct metric await_metrics[];

/* `routes` are the report's struct route_row. */
void request_lines_tabulate(const struct requests *requests, struct report *report,
                            const GArray *routes);
void request_lines_break_down(const struct requests *requests, struct report *report);

void slowest_tabulate(const struct requests *requests, struct report *report);
