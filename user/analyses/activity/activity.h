/* Allocations by type, and CPU samples, over time. There is a fixed number of steps at most, which
 * grow longer as the recording does. */
#pragma once

#include "analysis.h"

#define MAX_ACTIVITY_STEPS 512
#define ACTIVITY_TYPES 6
#define NAME_OTHER_TYPES "other types"

struct activity_series {
    const char *name;
    struct amount steps[MAX_ACTIVITY_STEPS];
};

/* It begins where the time that the rules keep does. */
struct activity_table {
    uint64_t step_ns;
    size_t step_count, series_count;
    struct activity_series series[ACTIVITY_TYPES + 1];
    uint64_t cpu_samples[MAX_ACTIVITY_STEPS];
};

extern const struct analysis activity_analysis;

/* NULL unless the profile follows activity. */
static inline const struct activity_table *report_activity(const struct report *report)
{
    return g_hash_table_lookup(report->details, &activity_analysis);
}
