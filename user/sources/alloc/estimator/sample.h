/* What the probes see. */
#pragma once

#include "alloc/alloc_records.h"

#include <stdbool.h>
#include <stdint.h>

/* A hit of an allocation probe, or the end of a thread. */
struct hit {
    uint32_t tid;
    uint64_t time_ns;
    uint64_t context; /* its thread's allocation context, or 0 */
    enum group_kind group;
    uint32_t interval;
    double length_ns, weight; /* of its interval */
    double cost_ns;           /* of the interval's mean hit */
    uint32_t thinning;        /* the hits of the interval that it stands for */
    bool is_refill;
};

/* An object that was seen with its stack. */
struct sample {
    uint32_t type, stack;
    uint64_t size_bytes;
    uint32_t labels;
};

/* The objects of one size class in a retired buffer. */
struct walked {
    uint32_t type;
    uint64_t bytes, count;
};
