/* Heap snapshots: which are due, and writing them one after another. See
 * docs/internals/snapshots.md. */
#include "control_file.h"
#include "full_gc_records.h"
#include "memory/memory_room.h"
#include "memory_share.h"
#include "snapshot_job.h"
#include "source.h"

#include <allocbpf/error.h>
#include <full_gc.skel.h>

#define MAX_PENDING 4
#define SHARE_RANKS 16
#define LAST_WAIT_NS (10 * NS_PER_S) /* once the recording has been told to stop */
#define SLOW_START_NS (10 * NS_PER_S)

/* For all of a recording's targets. */
struct snapshot_plan {
    int64_t counter;
    struct control_file file; /* none without a path */
    struct memory_bpf *gauge; /* from when the first target is armed */
};

struct pending {
    struct snapshot_job *job;
    struct memory_share *share;
    bool was_asked;
};

struct heap_state {
    struct source_state base;
    struct snapshot_plan *plan;
    volatile struct full_gc_target *shared;
    bool is_armed;

    uint64_t requests; /* the target's, as far as they are known here */
    bool is_asked;     /* for one that has not begun */
    unsigned skipped;  /* full GCs */
    char *refusal;     /* the last, so as not to repeat it */

    GQueue pending; /* struct pending, the oldest first */
    guint write_source;
};

SOURCE_PROGRAM(full_gc_bpf)

static void setup(struct source *source)
{
    const struct snapshot_times *times = &source->context->config->snapshot_times;

    *(struct snapshot_plan *)source->shared =
        (struct snapshot_plan){times->counter, {times->control_path}};
}

static void clear(struct source *source)
{
    struct snapshot_plan *plan = source->shared;

    control_file_clear(&plan->file);
    memory_gauge_free(plan->gauge);
}

static bool arm(void *pointer, GError **error)
{
    struct heap_state *state = pointer;
    struct full_gc_bpf *program = state->base.source->program;
    const struct snapshot_times *times = &state->base.context->config->snapshot_times;

    state->plan = state->base.source->shared;
    state->shared = &program->bss->targets[state->base.target->index];
    *state->shared = (struct full_gc_target){state->base.runtime->oldest_generation};
    state->is_armed = true;
    state->is_asked = !times->has_counter && !times->is_on_request;
    return (state->plan->gauge || (state->plan->gauge = memory_gauge_new(error))) &&
           (!(times->counter || times->control_path) ||
            source_arm(&state->base, program->progs.on_gc_step, 1U << PROBE_GC, error));
}

static void update_plan(const struct heap_state *state)
{
    struct snapshot_plan *plan = state->plan;
    g_autofree char *warning =
        plan->file.path ? control_file_look(&plan->file, &plan->counter) : NULL;

    if (!warning)
        return;
    g_message("%s", warning);
    source_note(state->base.context, NULL, EVENT_WARNING, "%s", warning);
}

static void note_served(const struct heap_state *state, bool was_asked)
{
    state->base.source->is_done |=
        was_asked && config_ends_with_a_snapshot(state->base.context->config);
}

static void give_up(struct heap_state *state, const char *cause, bool was_asked)
{
    g_autofree char *reason = g_strdelimit(g_strdup(cause), "\n", ' ');

    if (g_strcmp0(state->refusal, reason) != 0)
        source_warn(&state->base, "a snapshot could not be taken: %s", reason);
    g_free(state->refusal);
    state->refusal = g_steal_pointer(&reason);
    state->base.source->has_failed = true;
    note_served(state, was_asked);
}

static bool is_starting(const struct heap_state *state, uint64_t start_up_ns)
{
    return process_age_ns(state->base.target->process) < start_up_ns;
}

/* Our own limits include every one that we have in common with the target. With no reading, nothing
 * fits. `hold` may be NULL. */
static void start(struct heap_state *state, struct thread_hold *hold)
{
    const struct source_context *context = state->base.context;
    struct pending pending = {.share = memory_share_take(SHARE_RANKS), .was_asked = !hold};
    struct memory_room room = {0};

    if (!pending.share) {
        thread_hold_free(hold);
        give_up(state, "too many others are being taken on this machine. Try again after them.",
                pending.was_asked);
        return;
    }
    memory_gauge_read(state->plan->gauge, getpid(), &room, NULL);
    pending.job = snapshot_job_start(&(struct job_options){
        state->base.target->pid, state->base.target->start_ticks,
        memory_share_of(pending.share, room.bytes), context->config->shows_strings,
        context->is_launch && (hold || is_starting(state, START_UP_NS)), hold});
    g_queue_push_tail(&state->pending, g_memdup2(&pending, sizeof(pending)));
}

static void drop_first(struct heap_state *state)
{
    g_autofree struct pending *first = g_queue_pop_head(&state->pending);

    snapshot_job_free(first->job);
    memory_share_free(first->share);
}

/* Of the first, which has been taken. Returns false once that is written. */
static bool write_some(struct heap_state *state)
{
    const struct pending *first = g_queue_peek_head(&state->pending);
    const struct job_result *result = snapshot_job_await(first->job, 0);
    const struct event event = {
        .pid = state->base.pid, .time_ns = result->time_ns, .snapshot.pause_ns = result->pause_ns};

    if (snapshot_write_some(result->snapshot, &event, state->base.catalog, state->base.sink))
        return true;
    state->base.source->unfinished--;
    state->base.source->has_failed |= snapshot_is_partial(result->snapshot);
    note_served(state, first->was_asked);
    g_clear_handle_id(&state->write_source, g_source_remove);
    drop_first(state);
    return false;
}

static gboolean on_idle(void *state)
{
    write_some(state);
    return G_SOURCE_CONTINUE; /* until it is removed */
}

/* Begins to write the first, or drops it. Returns false if it has not ended by that time. */
static bool collect(struct heap_state *state, uint64_t deadline_ns)
{
    const struct pending *first = g_queue_peek_head(&state->pending);
    const struct job_result *result = snapshot_job_await(first->job, deadline_ns);

    if (result && result->snapshot) {
        state->write_source = g_idle_add_full(G_PRIORITY_DEFAULT, on_idle, state, NULL);
        state->base.source->unfinished++;
    } else if (result) {
        if (first->was_asked && result->error->code == ERROR_STARTING &&
            is_starting(state, SLOW_START_NS))
            state->is_asked = true;
        else
            give_up(state, result->error->message, first->was_asked);
        drop_first(state);
    }
    return result;
}

/* The GC's thread stops as soon as it leaves its probe. */
static void consume(void *pointer, const struct record_header *record)
{
    struct heap_state *state = pointer;

    if (record->kind != RECORD_FULL_GC || !state->is_armed)
        return;
    update_plan(state);
    if (state->plan->counter && state->pending.length < MAX_PENDING) {
        struct thread_hold *hold = thread_hold_begin(state->base.target->pid);

        state->shared->answered_ns = record->time_ns;
        start(state, hold);
    } else {
        state->skipped += state->plan->counter != 0;
    }
    state->plan->counter -= state->plan->counter > 0;
    state->shared->answered_ns = record->time_ns;
}

static void note_requests(struct heap_state *state)
{
    state->is_asked |= state->requests != state->base.target->requests;
    state->requests = state->base.target->requests;
}

static void tick(void *pointer)
{
    struct heap_state *state = pointer;

    update_plan(state);
    note_requests(state);
    while (state->pending.length && !state->write_source && collect(state, 0))
        continue;
    if (state->is_asked && !state->pending.length) {
        state->is_asked = false;
        start(state, NULL);
    }
}

static bool rest(void *pointer, G_GNUC_UNUSED bool is_resting)
{
    const struct heap_state *state = pointer;

    return !state->is_asked && !state->pending.length;
}

static void flush(void *pointer, bool is_last)
{
    struct heap_state *state = pointer;
    uint64_t deadline_ns = now_ns() + LAST_WAIT_NS;

    if (!is_last)
        return;
    note_requests(state);
    while (state->pending.length) {
        if (state->write_source) {
            write_some(state);
        } else if (!collect(state, deadline_ns)) {
            state->is_asked = true;
            drop_first(state);
        }
    }
    if (state->is_asked)
        give_up(state, "the recording ended first. Record for longer.", true);
    if (state->skipped)
        source_warn(&state->base,
                    "%u of its full collections got no snapshot, since they came faster than "
                    "those could be taken.",
                    state->skipped);
}

static void disarm(void *pointer)
{
    struct heap_state *state = pointer;

    state->is_armed = false;
    state->shared->answered_ns = UINT64_MAX;
}

static void release(void *state)
{
    g_free(((struct heap_state *)state)->refusal);
}

const struct source_ops heap_source = {
    .modes = MODE_SNAPSHOT,
    .open = open_program,
    .shared_bytes = sizeof(struct snapshot_plan),
    .setup = setup,
    .clear = clear,
    .state_bytes = sizeof(struct heap_state),
    .arm = arm,
    .consume = consume,
    .tick = tick,
    .rest = rest,
    .flush = flush,
    .disarm = disarm,
    .release = release,
};
