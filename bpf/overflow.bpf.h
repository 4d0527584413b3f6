/* Totals of what found the ring full, for source_ops.take_overflow. */
#pragma once

#include "probe.bpf.h"

#ifndef OVERFLOW_KEY
#define OVERFLOW_KEY struct overflow_key
#endif

MAP(HASH, MAX_OVERFLOW_TOTALS, OVERFLOW_KEY, struct overflow_total) overflow SEC(".maps");

static __always_inline void add_overflow(const OVERFLOW_KEY *key, __u64 weight, __u64 size_bytes)
{
    struct overflow_total zero = {0}, *sum;

    bpf_map_update_elem(&overflow, key, &zero, BPF_NOEXIST);
    sum = bpf_map_lookup_elem(&overflow, key);
    if (!sum)
        return;
    __sync_fetch_and_add(&sum->weight, weight);
    __sync_fetch_and_add(&sum->weighted_bytes, weight * size_bytes);
}
