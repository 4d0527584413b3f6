/* When a thread pool counts as starved. Pure arithmetic on its readings, which come in order. */
#pragma once

#include <allocbpf/event.h>

/* All zeros at first. */
struct starvation {
    uint64_t starved_ns;
    struct event_pool worst; /* the starved reading with the longest queue */

    /* The present run of stalled readings, which may lack single ones. */
    uint64_t run_end_ns, pending_ns;
    uint32_t run_length, misses;
    struct event_pool run_worst;
};

/* Work waits, most working threads are blocked, and the rest are too few to fill the cores. */
bool pool_is_stalled(const struct event_pool *pool);

void starvation_add(struct starvation *starvation, const struct event_pool *pool, uint64_t time_ns);
