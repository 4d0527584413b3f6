/* Heap snapshots. One runtime's GC waits in a probe while we walk its heap; the other streams them
 * itself. See docs/internals/snapshots.md. */
#include "snapshot_stream.h"

#define PATIENCE_NS NS_PER_S
#define WALK_RANKS 16 /* a walk cannot wait for a larger share of memory */

struct heap_source_state {
    struct heap_state heap;
    struct snapshot_stream stream;
};

static bool is_walked(const struct heap_state *state)
{
    return state->base.runtime->ops->walk_heap;
}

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
    struct heap_source_state *self = pointer;
    struct heap_state *state = &self->heap;

    state->plan = state->base.source->shared;
    state->is_armed = true;
    state->requests = state->base.source->requests;
    state->due.is_asked = !state->base.context->config->snapshot_times.has_counter;
    self->stream.state = state;
    self->stream.full_collections = g_array_new(false, false, sizeof(uint64_t));
    heap_holder_init(&state->holder, &state->base, PATIENCE_NS,
                     state->base.runtime->oldest_generation);
    return (state->plan->gauge || (state->plan->gauge = memory_gauge_new(error))) &&
           (!is_walked(state) || source_arm(&state->base, NULL, 1U << PROBE_HEAP, error));
}

static void walk(struct heap_state *state, const struct heap_record *record)
{
    heap_write_the_rest(state); /* so that only one takes memory */

    struct memory_share *share = memory_share_take(WALK_RANKS, 0);

    if (!share) {
        heap_give_up(state,
                     "too many others are being taken on this machine. Try again after them.");
        return;
    }

    struct runtime *runtime = state->base.runtime;
    struct snapshot *snapshot = snapshot_new(state->base.pid, state->base.catalog, share);
    struct heap_sink sink = snapshot_sink(snapshot, state->base.target->symbolizer);
    struct heap_moment moment = {runtime->oldest_generation, .subject = record->subject};

    heap_set_budget(state, snapshot);
    snapshot->time_ns = record->header.time_ns;
    snapshot->is_held = heap_holder_is_held;
    snapshot->context = &state->holder;
    if (sink.is_held(snapshot) && !runtime->ops->walk_heap(runtime, &moment, &sink))
        snapshot->graph->is_partial = true;
    sink.is_held(snapshot);
    if (snapshot_is_too_big(snapshot)) {
        heap_refuse_as_too_big(state, snapshot);
        snapshot_free(snapshot);
        return;
    }
    heap_begin_to_write(state, snapshot, state->due.is_asked);
    state->due.is_asked = state->due.has_said_wait = false;
}

static void answer(struct heap_state *state, const struct heap_record *record)
{
    state->holder.number = record->number;
    heap_note_requests(state);
    if (heap_count_full_gc(state) || state->due.is_asked)
        walk(state, record);
    state->holder.shared->answered = record->number;
}

static void consume(void *pointer, const struct record_header *record)
{
    struct heap_source_state *self = pointer;

    if (record->kind == RECORD_HEAP && self->heap.is_armed)
        answer(&self->heap, (const struct heap_record *)record);
    else if (record->kind == RECORD_GC && !is_walked(&self->heap))
        snapshot_stream_note_gc(&self->stream, (const struct gc_record *)record);
}

static void tick(void *pointer)
{
    struct heap_source_state *self = pointer;
    struct heap_state *state = &self->heap;
    const struct target *target = state->base.target;

    heap_update_plan(state);
    heap_note_requests(state);
    if (!is_walked(state)) {
        snapshot_stream_tick(&self->stream);
    } else if (state->due.is_asked && !state->due.has_said_wait) {
        g_message("waiting for the next full collection of %s (PID %d), since %s cannot "
                  "be made to collect",
                  target->name, target->pid, target->runtime->description);
        state->due.has_said_wait = true;
    }
}

static void flush(void *pointer, bool is_last)
{
    struct heap_source_state *self = pointer;
    struct heap_state *state = &self->heap;

    if (!is_last)
        return;
    heap_note_requests(state);
    if (!is_walked(state))
        snapshot_stream_finish(&self->stream);
    heap_write_the_rest(state);
    if (state->due.is_asked)
        heap_give_up(state, "%s",
                     is_walked(state)
                         ? "the recording ended before its next full collection. Record for "
                           "longer, or have the program call GC.Collect."
                         : "the recording ended first. Record for longer.");
}

static void disarm(void *pointer)
{
    struct heap_state *state = pointer;

    state->is_armed = false;
    heap_holder_let_go(&state->holder);
}

static void release(void *pointer)
{
    struct heap_source_state *self = pointer;

    g_array_unref(self->stream.full_collections);
    g_free(self->heap.refusal);
}

const struct source_ops heap_source = {
    .modes = MODE_SNAPSHOT,
    .open = heap_holder_open,
    .shared_bytes = sizeof(struct snapshot_plan),
    .setup = setup,
    .clear = clear,
    .state_bytes = sizeof(struct heap_source_state),
    .arm = arm,
    .consume = consume,
    .tick = tick,
    .flush = flush,
    .disarm = disarm,
    .release = release,
};
