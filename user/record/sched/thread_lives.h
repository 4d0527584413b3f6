/* Turns the scheduler's steps for one process's threads into spans and waits. A thread's spans
 * leave no gap and never overlap, whatever records are lost. */
#pragma once

#include "block_sites.h"

struct thread_lives;

struct lives_options {
    uint32_t pid;
    struct event_sink sink;
    bool has_spans, has_waits;
};

/* The caller owns the result. */
struct thread_lives *thread_lives_new(const struct lives_options *options);
void thread_lives_free(struct thread_lives *lives);

/* `site` is for SCHED_BLOCK and SCHED_CONTEND, and `monitor` for the latter. */
void thread_lives_step(struct thread_lives *lives, const struct sched_record *record,
                       struct block_site site, struct event_wait monitor);

/* Emits each span as far as it has come by `time_ns`, and if `is_last` each wait too. */
void thread_lives_flush(struct thread_lives *lives, uint64_t time_ns, bool is_last);
