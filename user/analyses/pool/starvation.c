#include "starvation.h"

#include "saturate.h"

#include <allocbpf/units.h>

/* A healthy pool is stalled for a moment after a burst, until it has woken more threads. */
#define READINGS_TO_STARVE 7
#define MOST_MISSES 1
#define LONGEST_GAP_NS (3 * NS_PER_S) /* between readings, as between merged logs */

bool pool_is_stalled(const struct event_pool *pool)
{
    uint32_t running = pool->working > pool->blocked ? pool->working - pool->blocked : 0;

    return pool->queued && pool->blocked > running && running < pool->cores;
}

void starvation_add(struct starvation *starvation, const struct event_pool *pool, uint64_t time_ns)
{
    if (!pool_is_stalled(pool)) {
        if (++starvation->misses > MOST_MISSES)
            starvation->run_length = 0;
        return;
    }
    if (!starvation->run_length || time_ns - starvation->run_end_ns > LONGEST_GAP_NS)
        *starvation = (struct starvation){starvation->starved_ns, starvation->worst, time_ns};
    starvation->pending_ns += time_ns - starvation->run_end_ns;
    starvation->run_end_ns = time_ns;
    starvation->misses = 0;
    if (pool->queued >= starvation->run_worst.queued)
        starvation->run_worst = *pool;
    if (++starvation->run_length < READINGS_TO_STARVE)
        return;
    saturating_add(&starvation->starved_ns, starvation->pending_ns);
    starvation->pending_ns = 0;
    if (starvation->run_worst.queued >= starvation->worst.queued)
        starvation->worst = starvation->run_worst;
}
