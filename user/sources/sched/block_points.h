/* The places where threads block, and what their frames say of the reason. */
#pragma once

#include "lock_marks.h"
#include "stacks.h"

#define NATIVE_MUTEX "native mutex"

struct block_points;

struct block_point {
    uint32_t stack;
    uint32_t lock_type;    /* if a wait here is for a lock that has no probes; else 0 */
    enum span_state state; /* SPAN_RUNNING if the frames do not tell */
    uint16_t place;        /* enum lock_place */
    bool is_idle;          /* a thread of the pool waits for work */
    bool is_detour;        /* on its way to a lock, a thread waits for a mutex of the runtime's */

    /* Of one visit. */
    uint32_t labels;
    uint64_t lock; /* its mark, or 0 */
};

/* Methods in which a thread blocks. The class library is the same on both runtimes. */
struct primitive {
    const char *prefix; /* NULL ends a list */
    enum span_state state;
    bool is_idle;
    const char *lock_type;
};

extern const struct primitive class_library_locks[];

struct block_points_options {
    struct stacks *stacks;
    struct catalog *catalog;
    /* Unless it is NULL, it gets each point's stack, with the seeds of the moment. */
    struct unwind_table *unwind_cache;
    const struct unwind_seeds *seeds;
    const struct primitive *locks; /* may be NULL */
    const struct target *target;
    struct mark_path *mark_paths; /* NULL if locks need not be told apart */
    bool has_flows;               /* so a cached point may have had other awaiters */
};

/* The caller owns the result. */
struct block_points *block_points_new(const struct block_points_options *options);
void block_points_free(struct block_points *points);

struct block_point block_points_of_sample(struct block_points *points,
                                          const struct stack_sample *sample);

/* These two also find the lock of a SCHED_BLOCK. */
struct block_point block_points_of_step(struct block_points *points,
                                        const struct sched_record *record,
                                        const struct stack_sample *sample);
struct block_point block_points_of_record(struct block_points *points,
                                          const struct sched_record *record);

/* The struct stack_step of the last sample. */
const GArray *block_points_last_steps(const struct block_points *points);

/* Why a thread is blocked, from its point and from the record of SCHED_BLOCK. */
enum span_state block_reason(struct block_point point, const struct sched_record *record);

/* Whether a thread in that system call wakes others. In any other, an interrupt has done so. */
bool syscall_wakes(unsigned number);
