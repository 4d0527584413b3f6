/* Where a sleeping thread is, from its memory. */
#pragma once

#include "blocked_records.h"
#include "sched/block_points.h"
#include "source.h"

struct sleep_point {
    struct block_point block;
    struct stack_flow flow;
    bool is_in_runtime; /* it waits for the runtime's own work, which its stack ends in */
    bool is_idle;       /* it has no managed frames, or is a thread of the pool without work */
};

struct sleep_points;

/* A source that uses the rest needs these. */
extern const struct probe_finders sleep_point_finders;

/* `state` must outlive the result, which the caller owns. */
struct sleep_points *sleep_points_new(const struct source_state *state);
void sleep_points_free(struct sleep_points *points);

/* The caller owns the copy, which is worthless if the thread wakes meanwhile. */
GBytes *sleep_points_copy_stack(struct sleep_points *points, const struct thread_reading *thread);

/* With `may_read_heap` its stack is logical and it has a flow, and the same goes for those. */
struct sleep_point sleep_point_of(struct sleep_points *points, const struct thread_reading *thread,
                                  GBytes *stack, bool may_read_heap);

/* Why it is blocked, while a GC has paused the process or not. */
enum span_state sleep_reason(const struct sleep_point *point, const struct thread_reading *thread,
                             bool is_paused);
