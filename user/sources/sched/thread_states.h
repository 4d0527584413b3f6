/* Turns the scheduler's steps for one process's threads into spans, and into waits for locks. A
 * thread's spans leave no gap and never overlap, whatever records are lost. */
#pragma once

#include "block_points.h"

struct lock_wait {
    uint32_t tid, type, stack;
    uint64_t lock; /* its number if it has probes; else 0, and the wait ends when the thread runs */
    uint64_t since_ns;
};

struct thread_states {
    uint32_t pid;
    GHashTable *threads; /* by id; it frees its values with g_free */

    /* While these are zeros, the spans and the waits go nowhere. */
    struct event_sink spans;
    void (*on_wait)(void *listener, const struct lock_wait *wait, uint64_t ns);
    void *listener;
};

/* `point` is for SCHED_BLOCK. */
void thread_states_step(struct thread_states *states, const struct sched_record *record,
                        struct block_point point);

/* For a SCHED_PROBE at a lock: the thread begins `wait`, or with NULL ends its wait. One that had
 * not ended is dropped. */
void thread_states_at_lock(struct thread_states *states, const struct sched_record *record,
                           const struct lock_wait *wait);

/* Emits each span as far as it has come by `time_ns`, and if `is_last` each wait too. */
void thread_states_flush(struct thread_states *states, uint64_t time_ns, bool is_last);
