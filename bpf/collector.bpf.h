/* What each target's collector is doing. The recorder puts its one array in place of this. */
#pragma once

#include "probe.bpf.h"

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, MAX_TARGETS);
    __type(key, __u32);
    __type(value, struct collector_state);
} collectors SEC(".maps");

static __always_inline struct collector_state *collector_of(__u64 cookie)
{
    __u32 target = target_of(cookie);

    return bpf_map_lookup_elem(&collectors, &target);
}
