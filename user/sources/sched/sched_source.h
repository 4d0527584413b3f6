/* The scheduler's account of each thread. It emits only their names: the sources that use it take
 * the rest. */
#pragma once

#include "source.h"
#include "thread_states.h"

struct bpf_map;

struct sched_state {
    struct source_state base; /* its threads are their names, as they were last told */
    struct block_points *points;
    struct thread_states states;
    uint64_t flushes;
};

extern const struct source_ops sched_source;

/* These are for the `setup` of a source that uses it. */

/* Also follows threads that wait for a core, and who woke them. */
void sched_follow_run_queue(const struct source *user);

/* Also tells who wakes a thread that waits for a lock, and samples threads that may hold one. */
void sched_follow_holders(const struct source *user);

/* The class library's locks. The list must outlive the recording. */
void sched_set_locks(const struct source *user, const struct primitive *locks);

/* Puts its own globals in place of `bss`, the user's, so that they have one unwind cache. */
void sched_share_globals(const struct source *user, struct bpf_map *bss);

/* Turns those samples on or off. A thread that begins to wait also turns them on. */
void sched_set_contended(struct sched_state *state, bool is_contended);
