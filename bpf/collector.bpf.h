/* What each target's collector is doing. The recorder puts its one array in place of this. */
#pragma once

#include "probe.bpf.h"

MAP(ARRAY, MAX_TARGETS, __u32, struct collector_state) collectors SEC(".maps");

static __always_inline struct collector_state *collector_of(__u64 cookie)
{
    __u32 target = target_of(cookie);

    return bpf_map_lookup_elem(&collectors, &target);
}
