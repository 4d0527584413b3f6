/* The live heap by type over time, in steps that grow longer as the recording does. */
#pragma once

#include "report.h"

struct live_history;

/* `recording` owns the result. */
struct live_history *live_history_new(const struct recording *recording);

void live_history_add(struct live_history *history, struct site_key key, uint64_t time_ns,
                      struct amount amount, bool is_removal);

extern const struct table_type history_table;

/* Adds that table and its listing. */
void live_history_tabulate(struct live_history *history, struct report *report);
