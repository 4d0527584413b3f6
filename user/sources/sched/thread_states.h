/* Turns the scheduler's steps for one process's threads into spans, and into waits for locks. A
 * thread's spans leave no gap and never overlap, whatever records are lost. */
#pragma once

#include "block_points.h"

struct thread_states;

struct lock_wait {
    uint32_t tid, type, stack;
    uint64_t lock; /* its number if it has probes; else 0, and the wait ends when the thread runs */
    uint64_t since_ns;
};

struct lock_listener {
    void (*on_wait)(void *context, const struct lock_wait *wait, uint64_t ns);
    void *context;
};

/* The caller owns the result. */
struct thread_states *thread_states_new(uint32_t pid);
void thread_states_free(struct thread_states *states);

/* Without these, the spans and the waits go nowhere. */
void thread_states_send_spans(struct thread_states *states, struct event_sink sink);
void thread_states_send_waits(struct thread_states *states, struct lock_listener listener);

/* `point` is for SCHED_BLOCK. */
void thread_states_step(struct thread_states *states, const struct sched_record *record,
                        struct block_point point);

/* For a SCHED_PROBE at a lock: the thread begins `wait`, or with NULL ends its wait. One that had
 * not ended is dropped. */
void thread_states_at_lock(struct thread_states *states, const struct sched_record *record,
                           const struct lock_wait *wait);

/* Emits each span as far as it has come by `time_ns`, and if `is_last` each wait too. */
void thread_states_flush(struct thread_states *states, uint64_t time_ns, bool is_last);
