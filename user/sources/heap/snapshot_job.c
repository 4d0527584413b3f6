#include "snapshot_job.h"

#include "stream_wait.h"

#include <allocbpf/error.h>
#include <allocbpf/units.h>

#define GC_PATIENCE_NS (60 * NS_PER_S)
#define TRACER_PATIENCE_NS (10 * NS_PER_S)
#define MAX_HOLDS 100
#define GC_POLL_US 500
#define LEAST_TRACER_POLL_US 20000
#define LONGEST_HOLD_NS (10 * NS_PER_S)
#define SLOWEST_BYTES_PER_NS 0.05 /* past that, a large heap gets more time */

struct snapshot_job {
    struct job_options options;
    GThread *thread;
    atomic_bool is_cancelled;
    GAsyncQueue *ends; /* gets one item */
    bool has_ended;
    struct job_result result;

    struct process *process;
    struct runtime *runtime;
    struct thread_hold *hold;
    uint64_t hold_end_ns;
};

static bool goes_on(void *context)
{
    const struct snapshot_job *job = context;

    return !job->is_cancelled &&
           (!job->hold || (now_ns() < job->hold_end_ns && thread_hold_extend(job->hold)));
}

static struct snapshot *open_snapshot(struct snapshot_job *job, GError **error)
{
    const struct job_options *options = &job->options;

    job->process = process_open(options->pid, NULL);
    if (!job->process || proc_start_ticks(options->pid) != options->start_ticks) {
        fail(error, ERROR_FAILED, "it has ended.");
        return NULL;
    }
    job->runtime = runtime_open(job->process, 0, NULL, error);
    return job->runtime
               ? snapshot_new(job->runtime,
                              &(struct snapshot_options){
                                  options->room_bytes, options->shows_strings, {goes_on, job}},
                              error)
               : NULL;
}

/* A hold in a GC would only make that longer. */
static bool await_end_of_gc(struct snapshot_job *job, const struct heap_reader *reader,
                            GError **error)
{
    uint64_t end_ns = now_ns() + GC_PATIENCE_NS;

    while (reader->ops->is_moving(reader)) {
        if (process_is_stopped(job->options.pid))
            return fail(error, ERROR_FAILED,
                        "it is stopped in the middle of a GC.\nLet it go on with: kill -CONT %d",
                        job->options.pid);
        if (now_ns() > end_ns || job->is_cancelled)
            return fail(error, ERROR_FAILED, "one of its GCs did not end.\nTry again later.");
        g_usleep(GC_POLL_US);
    }
    return true;
}

/* Another allocbpf may be holding it just now. */
static bool hold(struct snapshot_job *job, const struct heap_reader *reader, GArray *threads,
                 GError **error)
{
    for (uint64_t end_ns = now_ns() + TRACER_PATIENCE_NS;;) {
        g_autoptr(GError) problem = NULL;

        if (!job->hold && !await_end_of_gc(job, reader, error))
            return false;
        job->hold = job->hold ? job->hold : thread_hold_begin(job->options.pid);
        job->result.time_ns = now_ns();
        if (thread_hold_await(job->hold, g_array_set_size(threads, 0), &problem))
            return true;
        g_clear_pointer(&job->hold, thread_hold_free);
        if (problem->code != ERROR_DENIED || now_ns() > end_ns || job->is_cancelled) {
            g_propagate_error(error, g_steal_pointer(&problem));
            return false;
        }
        g_usleep((gulong)g_random_int_range(LEAST_TRACER_POLL_US, 2 * LEAST_TRACER_POLL_US));
    }
}

/* What was read while the process ran is worthless, so that error comes before any other. */
static bool release(struct snapshot_job *job, GError **error)
{
    g_autoptr(ThreadHold) own = g_steal_pointer(&job->hold);
    uint64_t pause_ns = thread_hold_release(own);
    bool is_too_long = now_ns() >= job->hold_end_ns;

    job->result.pause_ns += pause_ns;
    if (pause_ns && !is_too_long)
        return true;
    g_clear_error(error);
    return fail(error, ERROR_FAILED,
                "the hold ended before its heap was copied.\nallocbpf was suspended or starved, "
                "or its disk is too slow. Try again.");
}

static bool copy(struct snapshot_job *job, struct snapshot *snapshot, GError **error)
{
    g_autoptr(GArray) threads = g_array_new(false, false, sizeof(struct thread_registers));
    enum copy_result result = COPY_OUTGROWN;

    for (int holds = 0; holds < MAX_HOLDS; holds++) {
        if ((result == COPY_OUTGROWN && !snapshot_prepare(snapshot, error)) ||
            !hold(job, snapshot_reader(snapshot), threads, error))
            return false;
        job->hold_end_ns = now_ns() + LONGEST_HOLD_NS +
                           (uint64_t)((double)snapshot_bytes(snapshot) / SLOWEST_BYTES_PER_NS);
        result = snapshot_copy(snapshot, threads, error);
        if (result == COPY_DONE && job->options.holds_to_the_end)
            return true;
        if (!release(job, error))
            return false;
        if (result == COPY_DONE || result == COPY_FAILED)
            return result == COPY_DONE;
    }
    return fail(error, ERROR_FAILED,
                "it was in a GC each time that it was held.\nTry again later.");
}

static void *run(void *context)
{
    struct snapshot_job *job = context;
    GError **error = &job->result.error;
    g_autoptr(Snapshot) snapshot = open_snapshot(job, error);
    bool is_taken = snapshot && copy(job, snapshot, error) && snapshot_mark(snapshot, error);

    if (is_taken && (!job->hold || release(job, error)))
        job->result.snapshot = g_steal_pointer(&snapshot);
    g_clear_pointer(&job->hold, thread_hold_free);
    g_async_queue_push(job->ends, job);
    return NULL;
}

struct snapshot_job *snapshot_job_start(const struct job_options *options)
{
    struct snapshot_job *job = g_new0(struct snapshot_job, 1);

    job->options = *options;
    job->hold = options->hold;
    job->ends = g_async_queue_new();
    job->thread = g_thread_new("snapshot", run, job);
    return job;
}

void snapshot_job_free(struct snapshot_job *job)
{
    job->is_cancelled = true;
    g_thread_join(job->thread);
    snapshot_free(job->result.snapshot);
    g_clear_error(&job->result.error);
    runtime_free(job->runtime);
    process_free(job->process);
    g_async_queue_unref(job->ends);
    g_free(job);
}

const struct job_result *snapshot_job_await(struct snapshot_job *job, uint64_t deadline_ns)
{
    uint64_t time_ns = now_ns();

    job->has_ended =
        job->has_ended ||
        g_async_queue_timeout_pop(job->ends, (MAX(deadline_ns, time_ns) - time_ns) / NS_PER_US);
    return job->has_ended ? &job->result : NULL;
}
