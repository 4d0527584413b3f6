/* Allocations that found the ring full. */
#pragma once

#include "probe.bpf.h"

static __always_inline void add_unsent(void *map, const void *key, __u64 weight, __u64 size_bytes)
{
    struct unsent_sum zero = {0}, *sum;

    bpf_map_update_elem(map, key, &zero, BPF_NOEXIST);
    sum = bpf_map_lookup_elem(map, key);
    if (!sum)
        return;
    __sync_fetch_and_add(&sum->weight, weight);
    __sync_fetch_and_add(&sum->weighted_bytes, weight * size_bytes);
}
