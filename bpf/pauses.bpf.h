/* Each target's count of pauses. The recorder puts its one array in place of this. */
#pragma once

#include "probe.bpf.h"

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, MAX_TARGETS);
    __type(key, __u32);
    __type(value, __u64);
} pauses SEC(".maps");

static __always_inline __u64 *pauses_of(__u64 cookie)
{
    __u32 target = target_of(cookie);

    return bpf_map_lookup_elem(&pauses, &target);
}
