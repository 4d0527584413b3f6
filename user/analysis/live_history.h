/* The live heap by type over time, in steps that grow longer as the recording does. */
#pragma once

#include "lifetimes.h"

struct live_history;

/* `recording` must outlive the result, which the caller owns. */
struct live_history *live_history_new(const struct recording *recording);
void live_history_free(struct live_history *history);

void live_history_add(struct live_history *history, struct site_key key, uint64_t time_ns,
                      struct amount amount, bool is_removal);

/* Fills in the series and their steps. */
void live_history_tabulate(struct live_history *history, const struct name_table *names,
                           struct sieve *sieve, struct lifetime_tables *tables);
