#include "heap_state.h"

#include <inttypes.h>
#include <unistd.h>

void heap_update_plan(struct heap_state *state)
{
    struct snapshot_plan *plan = state->plan;
    g_autofree char *warning =
        plan->file.path ? control_file_look(&plan->file, &plan->counter) : NULL;

    if (!warning)
        return;
    g_message("%s", warning);
    source_note(state->base.context, NULL, EVENT_WARNING, "%s", warning);
}

bool heap_count_full_gc(struct heap_state *state)
{
    heap_update_plan(state);

    bool is_due = state->plan->counter != 0;

    state->plan->counter -= state->plan->counter > 0;
    return is_due;
}

void heap_note_requests(struct heap_state *state)
{
    state->due.is_asked |= state->requests != state->base.source->requests;
    state->requests = state->base.source->requests;
}

static void note_served(const struct heap_state *state, bool was_asked)
{
    state->base.source->is_done |=
        was_asked && config_ends_with_a_snapshot(state->base.context->config);
}

/* Our own limits include every one that we have in common with the target. With no reading, nothing
 * fits. */
void heap_set_budget(const struct heap_state *state, struct snapshot *snapshot)
{
    struct memory_room room = {0};

    memory_gauge_read(state->plan->gauge, getpid(), &room, NULL);
    snapshot->most_bytes = memory_share_of(snapshot->share, room.bytes);
}

static bool write_some(struct heap_state *state)
{
    if (snapshot_write_some(state->written, state->base.sink))
        return true;
    g_clear_pointer(&state->written, snapshot_free);
    g_clear_handle_id(&state->write_source, g_source_remove);
    state->base.source->unfinished--;
    return false;
}

static gboolean on_idle(void *state)
{
    write_some(state);
    return G_SOURCE_CONTINUE; /* until it is removed */
}

void heap_write_the_rest(struct heap_state *state)
{
    while (state->written && write_some(state))
        heap_holder_is_held(&state->holder);
}

void heap_begin_to_write(struct heap_state *state, struct snapshot *snapshot, bool was_asked)
{
    heap_write_the_rest(state);
    state->written = snapshot;
    state->write_source = g_idle_add_full(G_PRIORITY_DEFAULT, on_idle, state, NULL);
    state->base.source->unfinished++;
    note_served(state, was_asked);
    state->base.source->has_failed |= snapshot->graph->is_partial;
}

void heap_give_up(struct heap_state *state, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);

    g_autofree char *reason = g_strdelimit(g_strdup_vprintf(format, arguments), "\n", ' ');

    va_end(arguments);
    if (g_strcmp0(state->refusal, reason) != 0)
        source_warn(&state->base, "a snapshot could not be taken: %s", reason);
    g_free(state->refusal);
    state->refusal = g_steal_pointer(&reason);
    state->base.source->has_failed = true;
    note_served(state, state->due.is_asked);
    state->due = (struct snapshots_due){0};
}

void heap_refuse_as_too_big(struct heap_state *state, const struct snapshot *snapshot)
{
    heap_give_up(
        state,
        "allocbpf would need over %" PRIu64 " MiB, which is its share of the memory that its "
        "cgroup and the machine have left. Run it outside the container, or raise the limit.",
        snapshot->most_bytes / MIB);
}
