/* The CPU samples in a runtime's own code, by what that was busy with. */
#pragma once

#include "breakdown.h"

extern const struct table_type runtime_time_table;

/* Adds the table and its listing. `ticks` is as for site_tables_bound_ticks. */
void runtime_time_tabulate(struct report *report, const struct sites *sites, uint64_t ticks);
void runtime_time_place(struct breakdown *breakdown, struct site_key key);
