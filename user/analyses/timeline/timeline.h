/* --timeline: what threads and cores did, as sums and as lanes. */
#pragma once

#include "lanes.h"
#include "report.h"

static const char *const span_state_names[SPAN_THREAD_STATES] = {
    "running", "runnable", "lock", "io", "sleep", "collection", "wait"};

struct life_row {
    uint32_t pid, tid;
    const char *name;
    uint64_t ns[SPAN_THREAD_STATES], blocked_ns;
    uint64_t switches; /* the times that it got a core */
};

struct core_row {
    uint32_t cpu;
    uint64_t watched_ns, busy_ns, target_ns, idle_ns;
    double busy_percent, target_percent;
};

extern const struct table_type lives_table; /* struct life_row, those that ran longest first */
extern const struct table_type cores_table; /* struct core_row, by their numbers */

/* NULL without --timeline, and empty unless the profile follows activity. */
static inline const struct lanes *report_lanes(const struct report *report)
{
    return g_hash_table_lookup(report->details, &lives_table);
}
