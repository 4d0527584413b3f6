#include "recorder.h"

#include "printable.h"
#include "ring.h"
#include "source.h"

#include <allocbpf/error.h>
#include <allocbpf/units.h>
#include <glib-unix.h>
#include <sys/syscall.h>

#define TICK_MS 100
#define FLUSH_NS (850 * NS_PER_MS) /* with a tick's delay, still within a second */
#define MAX_BATCHES_TO_CATCH_UP 8  /* more than the ring and the queue hold */
#define MAX_NAMED_THREADS 65536

static const struct source_ops *const sources[] = {&alloc_source, &gc_source, &unload_source};
#define SOURCE_COUNT G_N_ELEMENTS(sources)

/* A target while it is being recorded. */
struct recorded {
    struct recorder *recorder;
    struct target *target;
    void *watches[SOURCE_COUNT];
    GHashTable *named_threads;
    int exit_fd;
    guint exit_source;
};

struct recorder {
    struct recorder_options options;
    struct source_context context;
    void *programs[SOURCE_COUNT];
    struct ring *ring;
    guint ring_source, tick_source;
    struct recorded *targets[MAX_TARGETS];
    unsigned last_index;
    GArray *timed_events; /* since the last flush, in any order */
    uint64_t flushed_ns, lost;
};

/* Events that hold text cannot be kept, and need no order. */
static void merge(void *consumer, const struct event *event)
{
    struct recorder *recorder = consumer;

    if (event->kind == EVENT_ALLOC || event->kind == EVENT_GC)
        g_array_append_vals(recorder->timed_events, event, 1);
    else
        event_emit(recorder->options.sink, event);
}

static int compare_times(const void *left, const void *right)
{
    const struct event *a = left, *b = right;

    return (a->time_ns > b->time_ns) - (a->time_ns < b->time_ns);
}

static void name_thread(struct recorded *recorded, uint32_t tid)
{
    if (g_hash_table_size(recorded->named_threads) >= MAX_NAMED_THREADS)
        g_hash_table_remove_all(recorded->named_threads);
    if (!g_hash_table_add(recorded->named_threads, GUINT_TO_POINTER(tid)))
        return;

    g_autofree char *file = g_strdup_printf("task/%u/comm", tid);
    g_autofree char *comm = proc_read(recorded->target->pid, file, NULL);
    g_autofree char *name = comm ? printable(g_strchomp(comm)) : NULL;

    if (name)
        event_emit(recorded->recorder->options.sink,
                   &(struct event){EVENT_THREAD_NAME, (uint32_t)recorded->target->pid, tid,
                                   .name.text = name});
}

static void handle_record(void *context, const struct record_header *record)
{
    struct recorder *recorder = context;
    struct recorded *recorded =
        record->target < MAX_TARGETS ? recorder->targets[record->target] : NULL;

    if (!recorded)
        return;
    name_thread(recorded, record->tid);
    for (size_t i = 0; i < SOURCE_COUNT; i++)
        sources[i]->consume(recorded->watches[i], record);
}

static bool take_batch(struct recorder *recorder)
{
    for (size_t i = 0; i < MAX_TARGETS; i++) {
        if (recorder->targets[i])
            symbolizer_advance(recorder->targets[i]->target->symbolizer);
    }
    return ring_take(recorder->ring, handle_record, recorder);
}

static void catch_up(struct recorder *recorder)
{
    for (int i = 0; i < MAX_BATCHES_TO_CATCH_UP && !take_batch(recorder); i++)
        continue;
}

static void flush_target(struct recorded *recorded, bool is_last, struct event_progress *progress)
{
    for (size_t i = 0; i < SOURCE_COUNT; i++) {
        if (sources[i]->flush)
            sources[i]->flush(recorded->watches[i], is_last, progress);
    }
    process_release_pages(recorded->target->process);
}

static void deliver(struct recorder *recorder, struct event_progress progress)
{
    GArray *events = recorder->timed_events;
    uint64_t lost = uprobes_lost(recorder->context.uprobes);

    g_array_sort(events, compare_times);
    for (guint i = 0; i < events->len; i++)
        event_emit(recorder->options.sink, &g_array_index(events, struct event, i));
    g_array_set_size(events, 0);
    progress.lost = lost > recorder->lost ? lost - recorder->lost : 0;
    recorder->lost += progress.lost;
    event_emit(recorder->options.sink,
               &(struct event){EVENT_PROGRESS, .time_ns = now_ns(), .progress = progress});
}

static void flush(struct recorder *recorder)
{
    struct event_progress progress = {0};

    recorder->flushed_ns = now_ns();
    catch_up(recorder);
    for (size_t i = 0; i < MAX_TARGETS; i++) {
        if (recorder->targets[i])
            flush_target(recorder->targets[i], false, &progress);
    }
    deliver(recorder, progress);
}

static void disarm(struct recorded *recorded)
{
    for (size_t i = 0; i < SOURCE_COUNT && recorded->watches[i]; i++)
        sources[i]->disarm(recorded->watches[i]);
}

static void release(struct recorded *recorded)
{
    for (size_t i = 0; i < SOURCE_COUNT && recorded->watches[i]; i++)
        sources[i]->release(recorded->watches[i]);
    g_clear_handle_id(&recorded->exit_source, g_source_remove);
    if (recorded->exit_fd >= 0)
        close(recorded->exit_fd);
    recorded->recorder->targets[recorded->target->index] = NULL;
    g_hash_table_unref(recorded->named_threads);
    target_free(recorded->target);
    g_free(recorded);
}

static void finish(struct recorded *recorded)
{
    struct recorder *recorder = recorded->recorder;
    struct event_progress progress = {0};

    disarm(recorded);
    catch_up(recorder);
    flush_target(recorded, true, &progress);
    source_warn(&recorder->context, recorded->target,
                symbolizer_perf_map_problem(recorded->target->symbolizer));
    release(recorded);
    deliver(recorder, progress);
}

static bool is_idle(const struct recorder *recorder)
{
    for (size_t i = 0; i < MAX_TARGETS; i++) {
        if (recorder->targets[i])
            return false;
    }
    return true;
}

static void finish_exited(struct recorded *recorded)
{
    struct recorder *recorder = recorded->recorder;

    finish(recorded);
    if (is_idle(recorder) && recorder->options.on_idle)
        recorder->options.on_idle(recorder->options.context);
}

static gboolean on_exit_of_target(int fd, GIOCondition condition, void *recorded)
{
    (void)fd;
    (void)condition;
    finish_exited(recorded);
    return G_SOURCE_CONTINUE; /* it is removed already */
}

static gboolean on_records(int fd, GIOCondition condition, void *recorder)
{
    (void)fd;
    (void)condition;
    take_batch(recorder);
    return G_SOURCE_CONTINUE;
}

static void tick_target(struct recorded *recorded)
{
    /* A process that calls exec is gone too, though it has not exited. */
    if (process_is_gone(recorded->target->process)) {
        finish_exited(recorded);
        return;
    }
    for (size_t i = 0; i < SOURCE_COUNT; i++) {
        if (sources[i]->tick)
            sources[i]->tick(recorded->watches[i]);
    }
}

static gboolean on_tick(void *context)
{
    struct recorder *recorder = context;

    for (size_t i = 0; i < MAX_TARGETS; i++) {
        if (recorder->targets[i])
            tick_target(recorder->targets[i]);
    }
    if (!is_idle(recorder) && now_ns() - recorder->flushed_ns >= FLUSH_NS)
        flush(recorder);
    return G_SOURCE_CONTINUE;
}

struct recorder *recorder_new(const struct recorder_options *options, GError **error)
{
    g_autoptr(Recorder) recorder = g_new0(struct recorder, 1);
    struct source_context *context = &recorder->context;

    recorder->options = *options;
    recorder->timed_events = g_array_new(false, false, sizeof(struct event));
    context->sink = (struct event_sink){merge, recorder};
    context->catalog = catalog_new(context->sink);
    context->overhead_percent = options->overhead_percent;
    context->uprobes = uprobes_new(error);
    if (!context->uprobes)
        return NULL;
    for (size_t i = 0; i < SOURCE_COUNT; i++) {
        struct bpf_object_skeleton *skeleton = NULL;

        recorder->programs[i] = sources[i]->open(&skeleton);
        if (!uprobes_load(context->uprobes, skeleton, error))
            return NULL;
    }
    recorder->ring = ring_open(uprobes_ring_fd(context->uprobes), error);
    return recorder->ring ? g_steal_pointer(&recorder) : NULL;
}

void recorder_free(struct recorder *recorder)
{
    if (!recorder)
        return;
    recorder_stop(recorder);
    ring_free(recorder->ring);
    uprobes_free(recorder->context.uprobes);
    for (size_t i = 0; i < SOURCE_COUNT; i++)
        sources[i]->close(recorder->programs[i]);
    catalog_free(recorder->context.catalog);
    g_array_unref(recorder->timed_events);
    g_free(recorder);
}

struct uprobes *recorder_uprobes(const struct recorder *recorder)
{
    return recorder->context.uprobes;
}

void recorder_start(struct recorder *recorder, pid_t pid)
{
    struct event settings = {
        .kind = EVENT_SETTINGS,
        .pid = (uint32_t)pid,
        .time_ns = now_ns(),
        .settings = {clock_ns(CLOCK_REALTIME) / NS_PER_MS, recorder->options.overhead_percent,
                     recorder->options.is_launch},
    };

    event_emit(recorder->options.sink, &settings);
    recorder->ring_source =
        g_unix_fd_add(ring_ready_fd(recorder->ring), G_IO_IN, on_records, recorder);
    recorder->tick_source = g_timeout_add(TICK_MS, on_tick, recorder);
}

/* Indexes are used in turn, so that late records of a target that has ended find none. */
static bool assign_index(struct recorder *recorder, struct target *target, GError **error)
{
    for (unsigned tried = 0; tried < MAX_TARGETS; tried++) {
        target->index = recorder->last_index++ % MAX_TARGETS;
        if (!recorder->targets[target->index])
            return true;
    }
    return fail(error, ERROR_FAILED,
                "%d processes are being recorded already, which is the limit.\n"
                "Pick the ones that matter with -n NAME.",
                MAX_TARGETS);
}

static bool arm(struct recorded *recorded, GError **error)
{
    struct recorder *recorder = recorded->recorder;

    for (size_t i = 0; i < SOURCE_COUNT; i++) {
        recorded->watches[i] =
            sources[i]->arm(&recorder->context, recorder->programs[i], recorded->target, error);
        if (!recorded->watches[i])
            return false;
    }
    return true;
}

bool recorder_add(struct recorder *recorder, struct target *target, GError **error)
{
    if (!assign_index(recorder, target, error)) {
        target_free(target);
        return false;
    }

    struct recorded *recorded = g_new0(struct recorded, 1);
    struct event process = {EVENT_PROCESS, (uint32_t)target->pid, .time_ns = now_ns(),
                            .process = {target->name, target->runtime->description}};

    *recorded = (struct recorded){recorder, target, .named_threads = g_hash_table_new(NULL, NULL)};
    recorded->exit_fd = (int)syscall(SYS_pidfd_open, target->pid, 0);
    if (!arm(recorded, error)) {
        disarm(recorded);
        release(recorded);
        return false;
    }
    if (is_idle(recorder))
        recorder->flushed_ns = process.time_ns;
    recorder->targets[target->index] = recorded;
    if (recorded->exit_fd >= 0)
        recorded->exit_source =
            g_unix_fd_add(recorded->exit_fd, G_IO_IN, on_exit_of_target, recorded);
    event_emit(recorder->options.sink, &process);
    if (target->is_late)
        source_warn(&recorder->context, target,
                    "allocbpf was too busy to hold it at its start, so its first allocations may "
                    "be missing.");
    deliver(recorder, (struct event_progress){0});
    return true;
}

void recorder_stop(struct recorder *recorder)
{
    g_clear_handle_id(&recorder->ring_source, g_source_remove);
    g_clear_handle_id(&recorder->tick_source, g_source_remove);
    for (size_t i = 0; i < MAX_TARGETS; i++) {
        if (recorder->targets[i])
            finish(recorder->targets[i]);
    }
}
