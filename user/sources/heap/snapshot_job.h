/* Takes a snapshot of a live process on a thread of its own, which opens the process anew and so
 * shares nothing with the recorder. */
#pragma once

#include "snapshot.h"
#include "thread_hold.h"

struct job_options {
    pid_t pid;
    uint64_t start_ticks; /* of that process */
    uint64_t room_bytes;
    bool shows_strings;
    bool holds_to_the_end;    /* for a process that may exit before its types are read */
    struct thread_hold *hold; /* one that has begun, which the job takes over; or NULL */
};

/* What a job has come to. */
struct job_result {
    struct snapshot *snapshot; /* NULL if it has failed */
    GError *error;
    uint64_t time_ns, pause_ns;
};

struct snapshot_job;

/* The caller owns the result. Freeing it cancels it. */
struct snapshot_job *snapshot_job_start(const struct job_options *options);
void snapshot_job_free(struct snapshot_job *job);

/* The job owns the result, which is NULL if it has not ended by that time. */
const struct job_result *snapshot_job_await(struct snapshot_job *job, uint64_t deadline_ns);
