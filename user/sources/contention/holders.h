/* Charges the time that threads wait for a lock to what its holder was doing. The thread that wakes
 * a waiter has held the lock, so the waiting since the last release goes to that thread's history.
 * See docs/internals/scheduler.md. */
#pragma once

#include "sched/thread_states.h"

#define NAME_HANDOVER "[handover]"
#define NAME_UNKNOWN_HOLDER "[unknown holder]"

/* It emits EVENT_HOLDER. The caller owns the result. */
struct holders *holders_new(uint32_t pid, struct catalog *catalog, struct event_sink sink);
void holders_free(struct holders *holders);

/* A thread changes its state, is sampled as it runs, or exits. */
void holders_change(struct holders *holders, uint32_t tid, uint64_t time_ns, enum span_state state,
                    const struct block_point *point);
void holders_sample(struct holders *holders, uint32_t tid, uint64_t time_ns,
                    const struct block_point *point);
void holders_forget(struct holders *holders, uint32_t tid, uint64_t time_ns);

/* `owner` holds the lock now, by the lock's own word, or is 0. */
void holders_begin_wait(struct holders *holders, const struct lock_wait *wait, uint32_t owner);
void holders_end_wait(struct holders *holders, uint32_t tid, uint64_t time_ns);

/* The thread wakes another, which may be waiting for no lock. */
void holders_release(struct holders *holders, uint32_t tid, uint64_t time_ns, uint32_t woken,
                     const struct block_point *point);

/* Emits what has been charged. Returns whether any thread has waited since the last time. */
bool holders_flush(struct holders *holders, uint64_t time_ns, bool is_last);
