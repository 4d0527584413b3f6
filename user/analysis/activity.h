/* Allocations by type, and CPU samples, over time. There is a fixed number of steps at most, which
 * grow longer as the recording does. */
#pragma once

#include "sieve.h"

#define MAX_ACTIVITY_STEPS 512
#define ACTIVITY_TYPES 6

struct activity;

struct activity_series {
    const char *name; /* NULL for all other types */
    struct amount steps[MAX_ACTIVITY_STEPS];
};

/* It begins where the time that the rules keep does. */
struct activity_table {
    uint64_t step_ns;
    size_t step_count, series_count;
    struct activity_series series[ACTIVITY_TYPES + 1];
    uint64_t cpu_samples[MAX_ACTIVITY_STEPS];
};

/* `recording` must outlive the result, which the caller owns. */
struct activity *activity_new(const struct recording *recording);
void activity_free(struct activity *activity);

void activity_consume(struct activity *activity, const struct event *event);

/* `types` are the report's, in `names`. The caller frees the result. */
struct activity_table *activity_tabulate(struct activity *activity, const struct name_table *names,
                                         const GArray *types, struct sieve *sieve);
