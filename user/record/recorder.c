#include "recorder.h"

#include "holds.h"
#include "kernel.h"
#include "ring.h"
#include "source.h"

#include <allocbpf/error.h>
#include <allocbpf/units.h>
#include <glib-unix.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#define TICK_MS 100
#define RELEASE_PAGES_NS (5 * NS_PER_S)
#define FLUSH_NS (850 * NS_PER_MS) /* with a tick's delay, still within a second */
#define PATIENCE_NS (100 * NS_PER_MS)
#define LOSSLESS_PATIENCE_NS NS_PER_S /* where a hold that times out fails the recording */
#define MAX_NAMED_THREADS 65536

static const struct source_ops *const sources[] = {
    &cpu_source,   &sched_source,      &alloc_source,    &exact_source,    &usdt_source,
    &gc_source,    &gc_details_source, &lifetime_source, &snapshot_source, &jit_source,
    &throw_source, &calls_source,      &unload_source};
#define SOURCE_COUNT G_N_ELEMENTS(sources)

/* A target while it is being recorded. */
struct recorded {
    struct recorder *recorder;
    struct target *target;
    void *watches[SOURCE_COUNT]; /* NULL for a source that is not its */
    GHashTable *named_threads;
    int exit_fd;
    guint exit_source;
    bool is_disarmed;
};

struct recorder {
    struct recorder_options options;
    struct source_context context;
    void *programs[SOURCE_COUNT]; /* NULL for a source that is not wanted */
    void *global_watches[SOURCE_COUNT];
    struct snapshot_plan snapshots;
    struct ring *ring;
    struct holds *holds;
    guint ring_source, bell_source, tick_source;
    struct recorded *targets[MAX_TARGETS];
    unsigned last_index;
    GArray *timed_events; /* since the last flush, in any order */
    uint64_t planned_ns;  /* of the next flush that the caller will ask for, or 0 */
    uint64_t flushed_ns, released_ns, lost;
};

/* Names and facts need no order. Exact allocations, waits and spans are too many to keep, and each
 * thread's come in order. */
static void merge(void *consumer, const struct event *event)
{
    struct recorder *recorder = consumer;

    if (event_is_activity(event) && (event->kind < EVENT_WAIT || event->kind == EVENT_CPU) &&
        !(event->kind == EVENT_ALLOC && recorder->options.config->modes & MODE_EXACT))
        g_array_append_vals(recorder->timed_events, event, 1);
    else
        event_emit(catalog_sink(recorder->context.catalog), event);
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

    if (comm)
        source_name_thread(&recorded->recorder->context, (uint32_t)recorded->target->pid, tid,
                           g_strchomp(comm));
}

static void take_sums_in(void *const *watches)
{
    for (size_t i = 0; i < SOURCE_COUNT; i++) {
        if (watches[i] && sources[i]->take_sums)
            sources[i]->take_sums(watches[i]);
    }
}

static void consume_in(void *const *watches, const struct record_header *record)
{
    if (record->kind == RECORD_UNLOAD)
        take_sums_in(watches);
    for (size_t i = 0; i < SOURCE_COUNT; i++) {
        if (watches[i])
            sources[i]->consume(watches[i], record);
    }
}

static void flush_in(void *const *watches, bool is_last, struct event_progress *progress)
{
    take_sums_in(watches);
    for (size_t i = 0; i < SOURCE_COUNT; i++) {
        if (watches[i] && sources[i]->flush)
            sources[i]->flush(watches[i], is_last, progress);
    }
}

static void disarm_in(void *const *watches)
{
    for (size_t i = 0; i < SOURCE_COUNT; i++) {
        if (watches[i])
            sources[i]->disarm(watches[i]);
    }
}

static void release_in(void **watches)
{
    for (size_t i = 0; i < SOURCE_COUNT; i++) {
        if (watches[i])
            sources[i]->release(g_steal_pointer(&watches[i]));
    }
}

/* Arms a target's sources, or with none the global ones. */
static bool arm_in(struct recorder *recorder, void **watches, struct target *target, GError **error)
{
    for (size_t i = 0; i < SOURCE_COUNT; i++) {
        if (!recorder->programs[i] || sources[i]->is_global != !target)
            continue;
        watches[i] = sources[i]->arm(&recorder->context, recorder->programs[i], target, error);
        if (!watches[i]) {
            disarm_in(watches);
            release_in(watches);
            return false;
        }
    }
    return true;
}

static void handle_record(void *context, const struct record_header *record)
{
    struct recorder *recorder = context;
    struct recorded *recorded =
        record->target < MAX_TARGETS ? recorder->targets[record->target] : NULL;

    consume_in(recorder->global_watches, record);
    if (!recorded)
        return;
    name_thread(recorded, record->tid);
    consume_in(recorded->watches, record);
}

static bool take_batch(struct recorder *recorder)
{
    for (size_t i = 0; i < MAX_TARGETS; i++) {
        if (recorder->targets[i])
            symbolizer_advance(recorder->targets[i]->target->symbolizer);
    }

    holds_begin_batch(recorder->holds);

    uint64_t start_ns = now_ns();
    bool is_drained = ring_take(recorder->ring, handle_record, recorder);

    holds_end_batch(recorder->holds, is_drained);
    if (is_drained)
        recorder->context.drained_ns = start_ns;
    return is_drained;
}

static void catch_up(struct recorder *recorder)
{
    /* More batches than the ring and the queue hold. */
    uint32_t most = recorder->options.config->ring_bytes / FULL_BATCH_BYTES + 4;

    for (uint32_t i = 0; i < most && !take_batch(recorder); i++)
        continue;
}

static void deliver(struct recorder *recorder, struct event_progress progress)
{
    GArray *events = recorder->timed_events;
    uint64_t lost = uprobes_lost(recorder->context.uprobes);

    g_array_sort(events, compare_times);
    for (guint i = 0; i < events->len; i++)
        event_emit(catalog_sink(recorder->context.catalog),
                   &g_array_index(events, struct event, i));
    g_array_set_size(events, 0);
    progress.lost = lost > recorder->lost ? lost - recorder->lost : 0;
    recorder->lost += progress.lost;
    event_emit(catalog_sink(recorder->context.catalog),
               &(struct event){EVENT_PROGRESS, .time_ns = now_ns(), .progress = progress});
}

void recorder_flush(struct recorder *recorder)
{
    struct event_progress progress = {0};

    recorder->flushed_ns = now_ns();
    catch_up(recorder);
    for (size_t i = 0; i < MAX_TARGETS; i++) {
        if (recorder->targets[i])
            flush_in(recorder->targets[i]->watches, false, &progress);
    }
    flush_in(recorder->global_watches, false, &progress);
    deliver(recorder, progress);
    if (recorder->flushed_ns - recorder->released_ns >= RELEASE_PAGES_NS) {
        recorder->released_ns = recorder->flushed_ns;
        elf_images_release_pages();
    }
}

static void release(struct recorded *recorded)
{
    release_in(recorded->watches);
    g_clear_handle_id(&recorded->exit_source, g_source_remove);
    if (recorded->exit_fd >= 0)
        close(recorded->exit_fd);
    recorded->recorder->targets[recorded->target->index] = NULL;
    g_hash_table_unref(recorded->named_threads);
    target_free(recorded->target);
    g_free(recorded);
}

static void disarm(struct recorded *recorded)
{
    if (!recorded->is_disarmed)
        disarm_in(recorded->watches);
    recorded->is_disarmed = true;
}

static void finish(struct recorded *recorded)
{
    struct recorder *recorder = recorded->recorder;
    struct event_progress progress = {0};
    uint32_t pid = (uint32_t)recorded->target->pid;

    disarm(recorded);
    catch_up(recorder);
    flush_in(recorded->watches, true, &progress);
    source_warn_of_names(&recorder->context, recorded->target);
    release(recorded);
    deliver(recorder, progress);
    event_emit(catalog_sink(recorder->context.catalog),
               &(struct event){EVENT_PROCESS_END, pid, .time_ns = now_ns()});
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
        if (recorded->watches[i] && sources[i]->tick)
            sources[i]->tick(recorded->watches[i]);
    }
}

/* Waking costs more than a CPU sample does, so those wait for the next tick. But a probe's record
 * points at what may soon be freed, and a launch's processes all exit while we watch. */
static bool is_leisurely(const struct recorder *recorder)
{
    return !modes_have(recorder->options.config->modes, TRAIT_PROBES) &&
           !recorder->options.is_launch;
}

static enum ring_pace pace_of_ring(const struct recorder *recorder)
{
    if (is_leisurely(recorder))
        return RING_LEISURELY;
    return recorder->options.config->modes == MODE_ALLOC ? RING_BURSTS : RING_PROMPT;
}

void recorder_plan_flush(struct recorder *recorder, uint64_t time_ns)
{
    recorder->planned_ns = time_ns;
}

/* A very short round has few samples to share out its bytes, so none is left before a planned
 * flush. */
static bool is_flush_due(const struct recorder *recorder)
{
    uint64_t room_ns = recorder->planned_ns - recorder->flushed_ns;
    uint64_t round_ns =
        recorder->planned_ns > recorder->flushed_ns ? MIN(room_ns / 2, FLUSH_NS) : FLUSH_NS;

    return round_ns > FLUSH_NS / 2 && now_ns() - recorder->flushed_ns >= round_ns;
}

static gboolean on_tick(void *context)
{
    struct recorder *recorder = context;

    if (is_leisurely(recorder))
        take_batch(recorder);
    for (size_t i = 0; i < MAX_TARGETS; i++) {
        if (recorder->targets[i])
            tick_target(recorder->targets[i]);
    }
    if ((!is_idle(recorder) || recorder->options.config->cpu_hz) && is_flush_due(recorder))
        recorder_flush(recorder);
    if (config_ends_with_a_snapshot(recorder->options.config) && recorder->snapshots.has_served &&
        !recorder->snapshots.unwritten && recorder->ring_source)
        recorder->options.on_done(recorder->options.context);
    return G_SOURCE_CONTINUE;
}

/* Each process that is sampled takes a few, and each CPU. */
static void allow_more_files(void)
{
    struct rlimit files;

    if (!getrlimit(RLIMIT_NOFILE, &files))
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
}

struct recorder *recorder_new(const struct recorder_options *options, GError **error)
{
    g_autoptr(Recorder) recorder = g_new0(struct recorder, 1);
    struct source_context *context = &recorder->context;
    bool is_lossless = modes_have(options->config->modes, TRAIT_LOSSLESS);

    allow_more_files();
    /* Threads often wait for us in these config, and a container may deny us real-time priority. */
    if (is_lossless || options->config->modes & MODE_LIFETIME)
        setpriority(PRIO_PROCESS, 0, PRIO_MIN);
    recorder->options = *options;
    recorder->timed_events = g_array_new(false, false, sizeof(struct event));
    context->sink = (struct event_sink){merge, recorder};
    context->catalog = catalog_new(options->sink);
    context->config = options->config;
    context->is_stopping = options->is_stopping;
    context->name = options->name;
    context->agents = options->agents;
    context->snapshots = &recorder->snapshots;
    snapshot_plan_init(context->snapshots, &options->config->snapshot_times, context->sink,
                       options->say);
    if (kernel_check(modes_have(options->config->modes, TRAIT_PROBES), error))
        context->uprobes = uprobes_new(options->config->ring_bytes, error);
    if (!context->uprobes)
        return NULL;
    for (size_t i = 0; i < SOURCE_COUNT; i++) {
        struct bpf_object_skeleton *skeleton = NULL;

        if (!sources[i]->is_wanted(options->config))
            continue;
        recorder->programs[i] = sources[i]->open(&skeleton);
        if (!uprobes_load(context->uprobes, skeleton, error))
            return NULL;
    }
    recorder->holds =
        holds_new(context->uprobes, is_lossless ? LOSSLESS_PATIENCE_NS : PATIENCE_NS, error);
    if (recorder->holds)
        recorder->ring =
            ring_open(uprobes_ring_fd(context->uprobes), pace_of_ring(recorder), error);
    return recorder->ring ? g_steal_pointer(&recorder) : NULL;
}

void recorder_free(struct recorder *recorder)
{
    if (!recorder)
        return;
    recorder_stop(recorder);
    holds_free(recorder->holds);
    ring_free(recorder->ring);
    uprobes_free(recorder->context.uprobes);
    for (size_t i = 0; i < SOURCE_COUNT; i++) {
        if (recorder->programs[i])
            sources[i]->close(recorder->programs[i]);
    }
    snapshot_plan_clear(&recorder->snapshots);
    catalog_free(recorder->context.catalog);
    g_array_unref(recorder->timed_events);
    g_free(recorder);
}

void recorder_ask_for_snapshot(struct recorder *recorder)
{
    recorder->snapshots.requests++;
}

bool recorder_is_inside_snapshot(const struct recorder *recorder)
{
    return recorder->snapshots.unwritten;
}

bool recorder_has_failed_snapshot(const struct recorder *recorder)
{
    return recorder->snapshots.has_failed;
}

struct uprobes *recorder_uprobes(const struct recorder *recorder)
{
    return recorder->context.uprobes;
}

bool recorder_start(struct recorder *recorder, pid_t pid, GError **error)
{
    const struct record_config *config = recorder->options.config;
    bool is_launch = recorder->options.is_launch;
    struct event settings = {EVENT_SETTINGS, (uint32_t)pid, .time_ns = now_ns()};

    settings.settings = config_settings(config);
    settings.settings.wall_time_ms = clock_ns(CLOCK_REALTIME) / NS_PER_MS;
    settings.settings.is_launch = is_launch;
    settings.settings.is_whole_machine = !pid;
    /* So that a launch's orphans stay our descendants. */
    if (is_launch && config->cpu_hz)
        prctl(PR_SET_CHILD_SUBREAPER, 1);
    recorder->context.scope =
        (struct cpu_scope){is_launch ? 0 : (uint32_t)pid, is_launch ? (uint32_t)getpid() : 0};
    recorder->flushed_ns = settings.time_ns;
    event_emit(catalog_sink(recorder->context.catalog), &settings);
    recorder->ring_source =
        g_unix_fd_add(ring_ready_fd(recorder->ring), G_IO_IN, on_records, recorder);
    recorder->bell_source =
        g_unix_fd_add(holds_ready_fd(recorder->holds), G_IO_IN, on_records, recorder);
    recorder->tick_source = g_timeout_add(TICK_MS, on_tick, recorder);
    return arm_in(recorder, recorder->global_watches, NULL, error);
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

/* The program that had this PID before an exec, or before the PID was used again. */
static void finish_predecessor(struct recorder *recorder, pid_t pid)
{
    for (size_t i = 0; i < MAX_TARGETS; i++) {
        if (recorder->targets[i] && recorder->targets[i]->target->pid == pid)
            finish(recorder->targets[i]);
    }
}

bool recorder_add(struct recorder *recorder, struct target *target, GError **error)
{
    /* Many processes may start at once, and the others' records must not wait for them all. */
    catch_up(recorder);
    finish_predecessor(recorder, target->pid);
    if (!assign_index(recorder, target, error)) {
        target_free(target);
        return false;
    }

    struct recorded *recorded = g_new0(struct recorded, 1);
    uint64_t start_ns = now_ns();

    *recorded = (struct recorded){recorder, target, .named_threads = g_hash_table_new(NULL, NULL)};
    recorded->exit_fd = (int)syscall(SYS_pidfd_open, target->pid, 0);
    if (!arm_in(recorder, recorded->watches, target, error)) {
        release(recorded);
        return false;
    }
    if (is_idle(recorder))
        recorder->flushed_ns = start_ns;
    recorder->targets[target->index] = recorded;
    if (recorded->exit_fd >= 0)
        recorded->exit_source =
            g_unix_fd_add(recorded->exit_fd, G_IO_IN, on_exit_of_target, recorded);
    source_announce(&recorder->context, target, start_ns);
    if (target->is_late)
        source_warn_of_gap(
            &recorder->context, target,
            "allocbpf was too busy to hold it at its start, so its first allocations may "
            "be missing.");
    deliver(recorder, (struct event_progress){0});
    return true;
}

void recorder_stop(struct recorder *recorder)
{
    struct event_progress progress = {0};

    if (!recorder->ring_source)
        return;
    g_clear_handle_id(&recorder->ring_source, g_source_remove);
    g_clear_handle_id(&recorder->bell_source, g_source_remove);
    g_clear_handle_id(&recorder->tick_source, g_source_remove);
    disarm_in(recorder->global_watches);
    for (size_t i = 0; i < MAX_TARGETS; i++) {
        if (recorder->targets[i])
            disarm(recorder->targets[i]);
    }
    for (size_t i = 0; i < MAX_TARGETS; i++) {
        if (recorder->targets[i])
            finish(recorder->targets[i]);
    }
    for (size_t i = 0; i < SOURCE_COUNT; i++) {
        if (recorder->programs[i] && sources[i]->finish)
            sources[i]->finish(&recorder->context, recorder->programs[i]);
    }
    if (!recorder->options.config->cpu_hz)
        return;
    catch_up(recorder);
    flush_in(recorder->global_watches, true, &progress);
    release_in(recorder->global_watches);
    deliver(recorder, progress);
}
