/* When to poll next, so that polling keeps to a share of a core. Pure arithmetic. */
#pragma once

#include <allocbpf/units.h>

#define SHORTEST_POLL_NS (10 * NS_PER_MS)
#define RECENT_POLLS 16

/* All zeros at first. */
struct poll_pace {
    uint64_t costs_ns[RECENT_POLLS];
    uint64_t polls;
};

void poll_pace_charge(struct poll_pace *pace, uint64_t cpu_ns);

/* The mean time between polls. */
uint64_t poll_pace_mean_ns(const struct poll_pace *pace, double share);
