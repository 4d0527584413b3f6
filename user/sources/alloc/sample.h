/* An object that has set off an allocation probe. */
#pragma once

#include "alloc_records.h"

#include <stdint.h>

struct sample {
    uint32_t tid;
    uint64_t time_ns;
    uint64_t context; /* its thread's allocation context, or 0 */
    enum group_kind group;
    uint32_t interval;
    double hit_share;  /* of the interval, that one hit takes */
    double weight;     /* of its interval */
    uint32_t thinning; /* the hits of the interval that it stands for */
    uint32_t type;
    uint64_t size_bytes;
};
