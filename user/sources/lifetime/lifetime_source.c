/* Lifetimes. Other sources tell the object tracker of new objects, and this one lets it look at the
 * heap while a GC waits in its probe. See docs/internals/lifetimes.md. */
#include "lifetime_source.h"

#include "gc/heap_holder.h"

#include <allocbpf/units.h>
#include <inttypes.h>

#define PATIENCE_NS (250 * NS_PER_MS)
#define EXACT_PATIENCE_NS (3 * NS_PER_S) /* the ring may be full of new stacks to name first */

struct lifetime_state {
    struct source_state base;
    struct heap_holder holder;
    struct object_tracker *tracker;
    uint64_t pauses;                /* so far, and 1 more */
    uint64_t begun_in[GENERATIONS]; /* for each collection that is running, its pause; else 0 */
};

extern const struct source_ops lifetime_source;

struct object_tracker *lifetime_tracker(const struct source_state *peer)
{
    const struct lifetime_state *state = source_peer(peer, &lifetime_source);

    return state ? state->tracker : NULL;
}

static bool arm(void *pointer, GError **error)
{
    struct lifetime_state *state = pointer;
    const struct target *target = state->base.target;
    bool is_exact = state->base.modes & MODE_EXACT;

    state->pauses = 1;
    heap_holder_init(&state->holder, &state->base, is_exact ? EXACT_PATIENCE_NS : PATIENCE_NS);
    if (!source_arm(&state->base, NULL, 1U << PROBE_HEAP, error))
        return false;
    state->tracker = object_tracker_new(
        &(struct object_tracker_options){(uint32_t)target->pid, target->runtime, state->base.sink,
                                         is_exact, now_ns(), heap_holder_is_held, &state->holder});
    return true;
}

static void disarm(void *state)
{
    heap_holder_let_go(&((struct lifetime_state *)state)->holder);
}

static void release(void *state)
{
    g_clear_pointer(&((struct lifetime_state *)state)->tracker, object_tracker_free);
}

static void note_step(struct lifetime_state *state, const struct gc_record *record)
{
    uint64_t *begun_in = &state->begun_in[MIN(record->generation, GENERATIONS - 1)];

    if (record->step == GC_PAUSE_BEGIN)
        state->pauses++;
    else if (record->step != GC_PAUSE_END)
        *begun_in = record->step == GC_COLLECTION_BEGIN ? state->pauses : 0;
}

/* It is the youngest that is running. If none is, it began in the background before we did. */
static struct heap_moment moment_of(const struct lifetime_state *state,
                                    const struct heap_record *record)
{
    uint32_t generation = 0;

    while (generation < MIN(state->base.runtime->oldest_generation, GENERATIONS - 1) &&
           !state->begun_in[generation])
        generation++;
    return (struct heap_moment){generation, state->begun_in[generation] != state->pauses,
                                record->subject};
}

static void answer(struct lifetime_state *state, const struct heap_record *record)
{
    struct heap_moment moment = moment_of(state, record);
    uint64_t time_ns = record->header.time_ns;
    bool wants_moves = false;

    if (record->number != state->holder.number + 1)
        object_tracker_lose(state->tracker, GENERATIONS, time_ns);
    state->holder.number = record->number;
    if (record->has_marked)
        wants_moves = object_tracker_check_liveness(state->tracker, &moment, time_ns);
    else
        object_tracker_relocate(state->tracker, &moment, time_ns);
    state->holder.shared->wants_moves = wants_moves;
    state->holder.shared->answered = record->number;
}

static void consume(void *pointer, const struct record_header *record)
{
    struct lifetime_state *state = pointer;

    if (record->kind == RECORD_PLACED)
        object_tracker_place(state->tracker, (const struct placed_record *)record);
    else if (record->kind == RECORD_GC)
        note_step(state, (const struct gc_record *)record);
    else if (record->kind == RECORD_HEAP && state->base.probes)
        answer(state, (const struct heap_record *)record);
    else if (record->kind == RECORD_UNLOAD)
        object_tracker_note_unload(state->tracker, record->time_ns);
}

static void tick(void *pointer)
{
    object_tracker_thin(((struct lifetime_state *)pointer)->tracker);
}

static void warn(const struct lifetime_state *state, uint64_t objects, const char *reason)
{
    if (objects)
        source_warn(&state->base, "%" PRIu64 " objects count as neither freed nor alive, since %s",
                    objects, reason);
}

static void flush(void *pointer, bool is_last)
{
    const struct lifetime_state *state = pointer;
    struct object_tracker_losses losses = object_tracker_losses(state->tracker);

    object_tracker_flush(state->tracker, now_ns(), is_last);
    if (!is_last)
        return;
    warn(state, losses.unheld,
         "allocbpf was too late for a collection that may have moved them. Give it more CPU.");
    warn(state, losses.strays,
         "they were not where they should have been. Please report this as a bug.");
    warn(state, losses.too_many,
         G_STRINGIFY(MAX_TRACKED_OBJECTS) " were being tracked already. Leave out --exact.");
}

const struct source_ops lifetime_source = {
    .modes = MODE_LIFETIME,
    .holds_often = true,
    .open = heap_holder_open,
    .state_bytes = sizeof(struct lifetime_state),
    .arm = arm,
    .consume = consume,
    .tick = tick,
    .rest = source_can_rest,
    .flush = flush,
    .disarm = disarm,
    .release = release,
};
