#include "poll_pace.h"

#include <glib.h>

#define MOST_OVER_USUAL 8

void poll_pace_charge(struct poll_pace *pace, uint64_t cpu_ns)
{
    pace->costs_ns[pace->polls++ % RECENT_POLLS] = cpu_ns;
}

/* Naming new code makes a few polls very dear. That is done once, and says nothing of the next, so
 * no cost counts as much more than the least. */
uint64_t poll_pace_mean_ns(const struct poll_pace *pace, double share)
{
    uint64_t least_ns = UINT64_MAX, sum_ns = 0;

    for (int i = 0; i < RECENT_POLLS; i++)
        least_ns = MIN(least_ns, pace->costs_ns[i]);
    for (int i = 0; i < RECENT_POLLS; i++)
        sum_ns += MIN(pace->costs_ns[i], MOST_OVER_USUAL * least_ns);
    return MAX((uint64_t)((double)sum_ns / RECENT_POLLS / share), SHORTEST_POLL_NS);
}
