#include "recorder.h"

#include "crowd.h"
#include "holds.h"
#include "kernel.h"
#include "registry.h"
#include "ring.h"

#include <allocbpf/error.h>
#include <allocbpf/units.h>
#include <glib-unix.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#define TICK_MS 100
#define RELEASE_PAGES_NS (5 * NS_PER_S)
#define FLUSH_NS (850 * NS_PER_MS) /* with a tick's delay, still within a second */
#define PATIENCE_NS (100 * NS_PER_MS)
#define LOSSLESS_PATIENCE_NS NS_PER_S /* where a hold that times out fails the recording */

struct recorder {
    struct recorder_options options;
    struct source_context context;
    GPtrArray *sources; /* struct source, of those that are wanted */
    GPtrArray *global_states;
    struct ring *ring;
    struct holds *holds;
    guint ring_source, wakeup_source, tick_source;
    GArray *timed_events; /* since the last flush, in any order */
    uint64_t planned_ns;  /* of the next flush that the caller will ask for, or 0 */
    uint64_t flushed_ns, released_ns, lost;
    uint64_t round_ns;         /* when the last flush ended */
    unsigned armed, index_end; /* how many targets, and one past their highest index so far */
    double share;              /* that each gets which is awake */
};

/* `act` may finish its target. */
static void for_each_armed(struct recorder *recorder, void (*act)(struct target *target))
{
    for (unsigned i = 0; i < recorder->index_end; i++) {
        struct target *target = registry_at(recorder->context.registry, i);

        if (target)
            act(target);
    }
}

static void for_each_awake(struct recorder *recorder, void (*act)(struct target *target))
{
    for (unsigned i = 0; i < recorder->index_end; i++) {
        struct target *target = registry_at(recorder->context.registry, i);

        if (target && !crowd_passes_over(target, recorder->round_ns))
            act(target);
    }
}

static void merge(void *consumer, const struct event *event)
{
    struct recorder *recorder = consumer;

    if (event_needs_sorting(event, recorder->options.config->modes))
        g_array_append_vals(recorder->timed_events, event, 1);
    else
        event_emit(catalog_sink(recorder->context.catalog), event);
}

static int compare_times(const void *left, const void *right)
{
    const struct event *a = left, *b = right;

    return (a->time_ns > b->time_ns) - (a->time_ns < b->time_ns);
}

static void take_overflow_in(const GPtrArray *states)
{
    for (guint i = 0; i < states->len; i++)
        source_state_take_overflow(states->pdata[i]);
}

static void consume_in(const GPtrArray *states, const struct record_header *record)
{
    if (record->kind == RECORD_UNLOAD)
        take_overflow_in(states);
    for (guint i = 0; i < states->len; i++) {
        struct source_state *state = states->pdata[i];
        const struct source *source = state->source;

        if ((record->kind < RECORD_OWN || record->source == source->number) && source->ops->consume)
            source->ops->consume(state, record);
    }
}

static void flush_in(const GPtrArray *states, bool is_last, struct event_progress *progress)
{
    take_overflow_in(states);
    for (guint i = 0; i < states->len; i++)
        source_state_flush(states->pdata[i], is_last, progress);
}

static void disarm_in(const GPtrArray *states)
{
    for (guint i = 0; i < states->len; i++)
        source_state_disarm(states->pdata[i]);
}

/* Arms a target's sources, or with none the global ones. */
static bool arm_in(struct recorder *recorder, GPtrArray *states, struct target *target,
                   GError **error)
{
    for (guint i = 0; i < recorder->sources->len; i++) {
        struct source *source = recorder->sources->pdata[i];

        if (source->ops->is_global != !target)
            continue;

        struct source_state *state = source_state_new(source, target, states, error);

        if (!state) {
            disarm_in(states);
            g_ptr_array_set_size(states, 0);
            return false;
        }
        g_ptr_array_add(states, state);
    }
    return true;
}

/* What the sources say together. */
struct sources_status {
    bool is_busy, is_done, has_failed, needs_prompt_ring, holds_often;
};

static struct sources_status status_of(const struct recorder *recorder)
{
    struct sources_status status = {0};

    for (guint i = 0; i < recorder->sources->len; i++) {
        const struct source *source = recorder->sources->pdata[i];

        status.is_busy |= source->unfinished > 0;
        status.is_done |= source->is_done;
        status.has_failed |= source->has_failed;
        status.needs_prompt_ring |= !source->ops->allows_delay;
        status.holds_often |= source->ops->holds_often;
    }
    return status;
}

static void handle_record(void *context, const struct record_header *record)
{
    struct recorder *recorder = context;
    struct target *target = registry_at(recorder->context.registry, record->target);

    consume_in(recorder->global_states, record);
    if (!target)
        return;
    crowd_wake(target, recorder->share, record->time_ns);
    registry_name_thread(recorder->context.registry, target, record->tid, NULL, 0);
    consume_in(target->states, record);
}

static bool take_batch(struct recorder *recorder)
{
    for_each_awake(recorder, target_advance);
    holds_begin_batch(recorder->holds);

    uint64_t start_ns = now_ns();
    bool is_drained = ring_take(recorder->ring, handle_record, recorder);

    holds_end_batch(recorder->holds, is_drained);
    if (is_drained)
        recorder->context.drained_ns = start_ns;
    return is_drained;
}

static void prepare_flush(struct target *target)
{
    for (guint i = 0; i < target->states->len; i++) {
        struct source_state *state = target->states->pdata[i];

        if (state->source->ops->prepare_flush)
            state->source->ops->prepare_flush(state);
    }
}

static void catch_up(struct recorder *recorder)
{
    /* More batches than the ring and the queue hold. */
    uint32_t most = recorder->options.config->ring_bytes / FULL_BATCH_BYTES + 4;

    do
        for_each_awake(recorder, prepare_flush);
    while (!take_batch(recorder) && --most);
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
    catalog_recycle(recorder->context.catalog);
}

static void flush(struct recorder *recorder)
{
    struct event_progress progress = {0};

    recorder->flushed_ns = now_ns();
    catch_up(recorder);
    for (unsigned i = 0; i < recorder->index_end; i++) {
        struct target *target = registry_at(recorder->context.registry, i);

        if (target && !crowd_passes_over(target, recorder->round_ns))
            flush_in(target->states, false, &progress);
    }
    flush_in(recorder->global_states, false, &progress);
    registry_sweep(recorder->context.registry, false);
    deliver(recorder, progress);
    if (recorder->options.config->is_all) {
        recorder->share = crowd_review(recorder->context.registry, recorder->round_ns);
        recorder->round_ns = now_ns();
    }
    if (recorder->flushed_ns - recorder->released_ns >= RELEASE_PAGES_NS) {
        recorder->released_ns = recorder->flushed_ns;
        elf_images_release_pages();
    }
}

static void release(struct target *target)
{
    g_ptr_array_unref(target->states);
    g_clear_handle_id(&target->exit_source, g_source_remove);
    close_if_open(target->exit_fd);
    target->recorder->armed--;
    registry_remove(target->recorder->context.registry, target);
}

static void disarm(struct target *target)
{
    if (!target->is_disarmed)
        disarm_in(target->states);
    target->is_disarmed = true;
}

static void finish(struct target *target)
{
    struct recorder *recorder = target->recorder;
    struct event_progress progress = {0};
    uint32_t pid = (uint32_t)target->pid;

    crowd_wake(target, recorder->share, now_ns());
    disarm(target);
    catch_up(recorder);
    flush_in(target->states, true, &progress);

    const char *crash = target->crash;

    release(target);
    deliver(recorder, progress);
    event_emit(catalog_sink(recorder->context.catalog),
               &(struct event){EVENT_PROCESS_END, pid, .time_ns = now_ns(), .crash = crash});
}

/* It would lose events or all that it follows, or be paused for a first snapshot again. */
static bool may_be_renewed(const struct record_config *config)
{
    return !modes_have(config->modes, TRAIT_LOSSLESS) &&
           !modes_have(config->modes, TRAIT_FOLLOWS) &&
           (!(config->modes & MODE_SNAPSHOT) || config->snapshot_times.is_on_request);
}

/* Sources keep ids in too many places to be told of new ones. */
static void renew_if_outgrown(struct target *target)
{
    struct recorder *recorder = target->recorder;
    const struct recorder_options *options = &recorder->options;

    if (target->is_for_good || !registry_is_outgrown(recorder->context.registry, target) ||
        recorder_is_busy(recorder))
        return;

    g_autoptr(GError) error = NULL;
    struct target *fresh = target_open(target->pid, options->sources, options->config, NULL);
    pid_t pid = target->pid;

    target->is_for_good = true;
    if (fresh && !recorder_add(recorder, fresh, &error))
        source_note(&recorder->context, NULL, EVENT_GAP, "process %d is no longer recorded: %s",
                    pid, g_strdelimit(error->message, "\n", ' '));
}

void recorder_flush(struct recorder *recorder)
{
    flush(recorder);
    recorder->options.on_flush(recorder->options.context);
    for_each_awake(recorder, renew_if_outgrown);
}

uint64_t recorder_flushed_ns(const struct recorder *recorder)
{
    return recorder->flushed_ns;
}

static bool is_idle(const struct recorder *recorder)
{
    return !recorder->armed && !recorder->options.config->is_all;
}

static void finish_exited(struct target *target)
{
    struct recorder *recorder = target->recorder;

    finish(target);
    if (is_idle(recorder) && !recorder->options.is_launch)
        recorder->options.on_done(recorder->options.context);
}

static gboolean on_exit_of_target(G_GNUC_UNUSED int fd, G_GNUC_UNUSED GIOCondition condition,
                                  void *target)
{
    finish_exited(target);
    return G_SOURCE_CONTINUE; /* it is removed already */
}

static gboolean on_records(G_GNUC_UNUSED int fd, G_GNUC_UNUSED GIOCondition condition,
                           void *recorder)
{
    take_batch(recorder);
    return G_SOURCE_CONTINUE;
}

static void tick_target(struct target *target)
{
    /* A process that calls exec is gone too, though it has not exited. */
    if (process_is_gone(target->process)) {
        finish_exited(target);
        return;
    }
    for (guint i = 0; i < target->states->len; i++) {
        struct source_state *state = target->states->pdata[i];

        if (state->source->ops->tick)
            state->source->ops->tick(state);
    }
}

/* Waking costs more than a CPU sample does, so those wait for the next tick. But a probe's record
 * points at what may soon be freed, and a launch's processes all exit while we watch. */
static bool is_polled(const struct recorder *recorder)
{
    return !modes_have(recorder->options.config->modes, TRAIT_PROBES) &&
           !recorder->options.is_launch;
}

static enum ring_pace pace_of_ring(const struct recorder *recorder)
{
    if (is_polled(recorder))
        return RING_POLLED;
    return status_of(recorder).needs_prompt_ring ? RING_PROMPT : RING_BURSTS;
}

void recorder_plan_flush(struct recorder *recorder, uint64_t time_ns)
{
    recorder->planned_ns = time_ns;
}

/* A very short epoch has few samples to share out its bytes, so none is left before a planned
 * flush. */
static bool is_flush_due(const struct recorder *recorder)
{
    uint64_t room_ns = recorder->planned_ns - recorder->flushed_ns;
    uint64_t epoch_ns =
        recorder->planned_ns > recorder->flushed_ns ? MIN(room_ns / 2, FLUSH_NS) : FLUSH_NS;

    return epoch_ns > FLUSH_NS / 2 && now_ns() - recorder->flushed_ns >= epoch_ns;
}

static gboolean on_tick(void *context)
{
    struct recorder *recorder = context;

    if (pace_of_ring(recorder) != RING_PROMPT)
        take_batch(recorder);
    for_each_awake(recorder, tick_target);
    if ((!is_idle(recorder) || recorder->global_states->len) && is_flush_due(recorder))
        recorder_flush(recorder);
    if (status_of(recorder).is_done && !recorder_is_busy(recorder) && recorder->ring_source)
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
    recorder->options = *options;
    recorder->share = 1;
    recorder->sources = g_ptr_array_new_with_free_func((GDestroyNotify)source_free);
    recorder->global_states = g_ptr_array_new_with_free_func((GDestroyNotify)source_state_free);
    recorder->timed_events = g_array_new(false, false, sizeof(struct event));
    context->sink = (struct event_sink){merge, recorder};
    context->catalog = catalog_new(options->sink);
    context->config = options->config;
    context->is_launch = options->is_launch;
    context->is_stopping = options->is_stopping;
    context->name = options->name;
    context->registry = registry_new(context);
    if (kernel_check(modes_have(options->config->modes, TRAIT_PROBES), error))
        context->uprobes = uprobes_new(options->config, error);
    if (!context->uprobes)
        return NULL;
    for (source_list each = options->sources; *each; each++) {
        if (!sources_want_first(each, options->config->modes) ||
            ((*each)->is_for_segments && !options->config->is_segmented))
            continue;

        struct source *source = source_new(*each, context, recorder->sources, error);

        if (!source)
            return NULL;
        g_ptr_array_add(recorder->sources, source);
    }
    /* A container may deny us real-time priority. */
    if (status_of(recorder).holds_often)
        setpriority(PRIO_PROCESS, 0, PRIO_MIN);
    recorder->holds =
        holds_new(context->uprobes, is_lossless ? LOSSLESS_PATIENCE_NS : PATIENCE_NS, error);
    if (recorder->holds)
        recorder->ring =
            ring_open(uprobes_map_fd(context->uprobes, MAP_RING), pace_of_ring(recorder), error);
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
    g_ptr_array_unref(recorder->global_states);
    g_ptr_array_unref(recorder->sources);
    registry_free(recorder->context.registry);
    catalog_free(recorder->context.catalog);
    g_array_unref(recorder->timed_events);
    g_free(recorder);
}

void recorder_request(struct recorder *recorder, pid_t pid)
{
    for (unsigned i = 0; i < recorder->index_end; i++) {
        struct target *target = registry_at(recorder->context.registry, i);

        if (target && (!pid || pid == target->pid)) {
            target->requests++;
            crowd_wake(target, recorder->share, now_ns());
        }
    }
}

bool recorder_is_busy(const struct recorder *recorder)
{
    return status_of(recorder).is_busy;
}

bool recorder_has_failed(const struct recorder *recorder)
{
    return status_of(recorder).has_failed;
}

struct uprobes *recorder_uprobes(const struct recorder *recorder)
{
    return recorder->context.uprobes;
}

bool recorder_start(struct recorder *recorder, pid_t pid, GError **error)
{
    const struct record_config *config = recorder->options.config;
    struct event settings = {EVENT_SETTINGS, (uint32_t)pid, .time_ns = now_ns()};

    settings.settings = config_settings(config);
    settings.settings.wall_time_ms = clock_ns(CLOCK_REALTIME) / NS_PER_MS;
    settings.settings.is_launch = recorder->options.is_launch;
    settings.settings.is_whole_machine = !pid;
    recorder->context.pid = pid;
    recorder->flushed_ns = settings.time_ns;
    event_emit(catalog_sink(recorder->context.catalog), &settings);
    recorder->ring_source =
        g_unix_fd_add(ring_ready_fd(recorder->ring), G_IO_IN, on_records, recorder);
    recorder->wakeup_source =
        g_unix_fd_add(holds_ready_fd(recorder->holds), G_IO_IN, on_records, recorder);
    recorder->tick_source = g_timeout_add(TICK_MS, on_tick, recorder);
    return arm_in(recorder, recorder->global_states, NULL, error);
}

bool recorder_add(struct recorder *recorder, struct target *target, GError **error)
{
    /* Many processes may start at once, and the others' records must not wait for them all. */
    catch_up(recorder);
    for (unsigned i = 0; i < recorder->index_end; i++) {
        struct target *older = registry_at(recorder->context.registry, i);

        if (older && older->pid == target->pid) /* before an exec, or the PID was used again */
            finish(older);
    }
    if (!registry_add(recorder->context.registry, target, error))
        return false;

    uint64_t start_ns = now_ns();

    recorder->armed++;
    recorder->index_end = MAX(recorder->index_end, target->index + 1);
    crowd_admit(target, recorder->share);
    target->is_for_good = !may_be_renewed(recorder->options.config);
    target->recorder = recorder;
    target->states = g_ptr_array_new_with_free_func((GDestroyNotify)source_state_free);
    target->exit_fd = (int)syscall(SYS_pidfd_open, target->pid, 0);
    if (!arm_in(recorder, target->states, target, error)) {
        release(target);
        return false;
    }
    if (target->exit_fd >= 0)
        target->exit_source = g_unix_fd_add(target->exit_fd, G_IO_IN, on_exit_of_target, target);
    registry_announce(recorder->context.registry, target, start_ns, false);
    if (target->is_late)
        source_note(&recorder->context, target, EVENT_GAP,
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
    g_clear_handle_id(&recorder->wakeup_source, g_source_remove);
    g_clear_handle_id(&recorder->tick_source, g_source_remove);
    disarm_in(recorder->global_states);
    for_each_armed(recorder, disarm);
    for_each_armed(recorder, finish);
    for (guint i = 0; i < recorder->sources->len; i++) {
        struct source *source = recorder->sources->pdata[i];

        if (source->ops->finish)
            source->ops->finish(source);
    }
    if (!recorder->global_states->len)
        return;
    catch_up(recorder);
    flush_in(recorder->global_states, true, &progress);
    g_ptr_array_set_size(recorder->global_states, 0);
    registry_sweep(recorder->context.registry, true);
    deliver(recorder, progress);
}
