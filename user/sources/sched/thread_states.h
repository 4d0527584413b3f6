/* Turns the scheduler's steps for one process's threads into spans, and into waits for locks. A
 * thread's spans leave no gap and never overlap, whatever records are lost. */
#pragma once

#include "block_points.h"

struct lock_wait {
    uint32_t tid, type, stack;
    uint64_t lock; /* its number, or 0 */
    uint64_t since_ns;
    uint32_t labels;
    bool has_probes;   /* else the wait ends when the thread runs */
    bool is_exclusive; /* one thread holds the lock, and that one releases it */
};

/* Any function may be NULL. */
struct thread_listener {
    void (*on_wait_end)(void *context, const struct lock_wait *wait, uint64_t ns);

    /* For a lock without probes. It sets the number of the one with that mark, which may be 0. */
    void (*on_wait_begin)(void *context, struct lock_wait *wait, uint64_t mark);

    /* `point` means something only if the thread is now blocked. */
    void (*on_change)(void *context, uint32_t tid, uint64_t time_ns, enum span_state state,
                      const struct block_point *point);
    void (*on_exit)(void *context, uint32_t tid, uint64_t time_ns);

    /* For a SCHED_RELEASE or a SCHED_SAMPLE. */
    void (*on_stack)(void *context, const struct sched_record *record,
                     const struct block_point *point);
    void *context;
};

struct thread_states {
    uint32_t pid;
    GHashTable *threads; /* by id; it frees its values with g_free */

    /* While these are zeros, the spans and the waits go nowhere. */
    struct event_sink spans;
    struct thread_listener listener;
};

/* Sets the listener, and tells it what each thread is doing. */
void thread_states_listen(struct thread_states *states, struct thread_listener listener);

/* `point` is for the steps that have a stack. */
void thread_states_step(struct thread_states *states, const struct sched_record *record,
                        struct block_point point);

/* For a SCHED_PROBE at a lock: the thread begins `wait`, or with NULL ends its wait. One that had
 * not ended is dropped. */
void thread_states_at_lock(struct thread_states *states, const struct sched_record *record,
                           const struct lock_wait *wait);

/* Emits each span as far as it has come by `time_ns`, and if `is_last` each wait too. */
void thread_states_flush(struct thread_states *states, uint64_t time_ns, bool is_last);
