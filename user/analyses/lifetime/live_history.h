/* The live heap by type over time, in steps that grow longer as the recording does. */
#pragma once

#include "report.h"

#define MAX_LIVE_STEPS 128

struct live_history;

/* One type's live objects at the end of each step. */
struct live_series {
    const char *name;
    uint64_t most_bytes;
    uint64_t bytes[MAX_LIVE_STEPS], counts[MAX_LIVE_STEPS];
};

/* The steps begin where the time that the rules keep does. */
struct live_steps {
    GArray *series; /* struct live_series, the highest peak first */
    uint64_t step_ns;
    size_t count;
};

/* `recording` owns the result. */
struct live_history *live_history_new(const struct recording *recording);

void live_history_add(struct live_history *history, struct site_key key, uint64_t time_ns,
                      struct amount amount, bool is_removal);

extern const struct table_type history_table;

/* Adds that table and its listing. */
void live_history_tabulate(struct live_history *history, struct report *report);

/* NULL without --lifetime. */
static inline const struct live_steps *report_live_steps(const struct report *report)
{
    return g_hash_table_lookup(report->details, &history_table);
}
