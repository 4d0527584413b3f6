/* Many targets under one budget. A target that sends no records and takes next to no CPU rests:
 * its probes stay armed, but it has no thread, and is ticked and flushed only at a rare visit. The
 * others share what --overhead allows for all the machine's cores. */
#pragma once

#include "registry.h"

/* Before it is armed. `share` is that of every target that is awake. */
void crowd_admit(struct target *target, double share);

/* It was active at that time. */
void crowd_wake(struct target *target, double share, uint64_t time_ns);

/* Whether it needs no attention in the round that began at that time. */
static inline bool crowd_passes_over(const struct target *target, uint64_t round_ns)
{
    return target->repose.is_resting && target->repose.visit_ns > round_ns;
}

/* Ends that round: wakes targets and lets them rest. Returns the new share. */
double crowd_review(const struct registry *registry, uint64_t round_ns);
