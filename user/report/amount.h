/* What samples add up to. Each value has one unit, and an analysis leaves at 0 those it lacks. */
#pragma once

#include "saturate.h"

#include <allocbpf/event.h>

enum measure {
    MEASURE_BYTES,
    MEASURE_COUNT,
    MEASURE_SAMPLES,
    MEASURE_NS,
    MEASURE_CPU_NS,
    MEASURE_KINDS,
};

struct amount {
    union {
        struct {
            uint64_t bytes, count;
            uint64_t samples;    /* that those two are estimated from */
            uint64_t ns, cpu_ns; /* elapsed, and the part of that on a CPU */
        };
        uint64_t values[MEASURE_KINDS];
    };
};

static inline void amount_add(struct amount *sum, struct amount more)
{
    saturating_add(&sum->bytes, more.bytes);
    saturating_add(&sum->count, more.count);
    saturating_add(&sum->samples, more.samples);
    saturating_add(&sum->ns, more.ns); /* no loop, so that adding a constant 0 costs nothing */
    saturating_add(&sum->cpu_ns, more.cpu_ns);
}

static inline struct amount amount_of(const struct event_alloc *objects)
{
    return (struct amount){
        .bytes = objects->bytes, .count = objects->count, .samples = objects->samples};
}

/* What amounts are ranked by. None has both bytes and time. */
static inline uint64_t amount_weight(struct amount amount)
{
    return amount.bytes ? amount.bytes : amount.ns;
}

/* The heavier first, or if neither has a weight the higher count. */
static inline int amounts_compare(struct amount a, struct amount b)
{
    if (amount_weight(a) || amount_weight(b))
        return order_of(amount_weight(b), amount_weight(a));
    return order_of(b.count, a.count);
}
