/* The value that a flame graph, or any other one-value format, shows. */
#pragma once

#include "call_tree.h"
#include "comparison.h"

enum metric {
    METRIC_BYTES,
    METRIC_OBJECTS,
    METRIC_CPU,
    METRIC_WAIT,
    METRIC_CALLS,
    METRIC_ELAPSED,
    METRIC_APPLICATION,
    METRIC_LIVE,
    METRIC_THROWS,
    METRIC_DEFAULT, /* the first of those that the log holds */
};

struct metric_info {
    const char *name; /* after --metric */
    const char *title, *unit;
    const char *subject, *mode; /* what must have been recorded, and the option for that */
    bool is_in_bytes, is_in_ns; /* else it is a count */
};

extern const struct metric_info metrics[METRIC_DEFAULT];

/* The metric that `metric` stands for there. METRIC_BYTES if the log holds none. */
enum metric metric_in(const struct report *report, enum metric metric);
enum metric metric_in_both(const struct comparison *comparison, enum metric metric);

/* These take no METRIC_DEFAULT. */
bool report_has_metric(const struct report *report, enum metric metric);
const struct site_tables *metric_tables(const struct report *report, enum metric metric);
uint64_t metric_value(enum metric metric, struct amount amount);

static inline bool metric_is_of_calls(enum metric metric)
{
    return metric >= METRIC_CALLS && metric <= METRIC_APPLICATION;
}

/* Whether its stacks end in one. */
static inline bool metric_has_types(enum metric metric)
{
    return metric != METRIC_CPU && !metric_is_of_calls(metric);
}

/* Finds the next site that has some of the metric, from `*index` on, and returns its value, or 0 if
 * none is left. */
uint64_t metric_next_path(const struct report *report, enum metric metric, guint *index,
                          struct site_path *path);

/* Its nodes hold the old and the new value. The caller owns the result. */
struct call_tree *metric_compared(const struct comparison *comparison, enum metric metric);
