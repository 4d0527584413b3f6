/* What the user asks of a log's allocations. A log holds no rules, so others can be tried on it. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct limit {
    bool is_set;
    uint64_t most;
};

struct rules {
    struct limit bytes, objects;
    uint64_t warmup_windows, warmup_ns; /* from the start of each process */
    GPtrArray *ignored;                 /* patterns; may be NULL */
};

static inline bool rules_have_limits(const struct rules *rules)
{
    return rules->bytes.is_set || rules->objects.is_set;
}
