#include "snapshot_stream.h"

#include "stream_wait.h"

#include <allocbpf/error.h>
#include <glib-unix.h>
#include <inttypes.h>

#define LAST_STREAM_NS (5 * NS_PER_S) /* once the recording has been told to stop */
#define MAX_SILENT_TICKS 1200         /* a stream is silent until the whole heap is dumped */
#define MAX_STOPPED_TICKS 50
#define MAX_QUEUED_TICKS 1200
#define MAX_EMPTY_STREAMS 50 /* a runtime that is starting does not collect yet */
#define LEAST_BUFFER_BYTES (8 * MIB)
#define STREAM_RANKS 3 /* a stream can wait for a larger share of memory */
#define MAX_OWED 4

/* `has_ended` is false if we have stopped waiting for it. */
static void end_stream(struct snapshot_stream *self, bool has_ended)
{
    struct heap_state *state = self->state;
    struct snapshot *snapshot = g_steal_pointer(&self->snapshot);
    struct heap_stream *stream = g_steal_pointer(&self->stream);

    snapshot->time_ns = stream->walk_ns;
    self->own[0].to_ns = now_ns();
    self->own[0].count = stream->collections;
    snapshot->graph->is_partial |= !stream->is_whole;
    if (stream->has_overflowed)
        source_warn(&state->base,
                    "its heap's dump did not fit into the %" PRIu64
                    " MiB that its runtime could hold: a share of the memory that it has left, and "
                    "at most 4 GiB.",
                    stream->buffer_bytes / MIB);
    g_clear_handle_id(&self->read_source, g_source_remove);
    stream->free(stream);
    if (snapshot->time_ns && !snapshot_is_too_big(snapshot)) {
        state->due.empty_streams = 0;
        heap_begin_to_write(state, snapshot, self->is_asked);
        return;
    }
    state->due.is_asked |= self->is_asked;
    state->due.owed += !self->is_asked;
    state->due.empty_streams++;
    if (snapshot_is_too_big(snapshot))
        heap_refuse_as_too_big(state, snapshot);
    else if (!has_ended && process_is_stopped(state->base.target->pid))
        heap_give_up(
            state, "it is stopped, so its runtime cannot answer. Let it go on with: kill -CONT %d",
            state->base.target->pid);
    else if (!has_ended)
        heap_give_up(state,
                     "its runtime did not answer in time. See that it is running, and record for "
                     "longer.");
    snapshot_free(snapshot);
}

/* By its first byte the runtime has filled its buffers, perhaps out of our memory too. */
static bool read_stream(struct snapshot_stream *self)
{
    if (!self->has_heard)
        heap_set_budget(self->state, self->snapshot);
    self->has_heard = true;
    self->silent_ticks = self->stopped_ticks = 0;
    return self->stream->read(self->stream);
}

static gboolean on_readable(int fd G_GNUC_UNUSED, GIOCondition condition G_GNUC_UNUSED,
                            void *pointer)
{
    struct snapshot_stream *self = pointer;

    if (!read_stream(self))
        end_stream(self, true);
    return G_SOURCE_CONTINUE; /* until it is removed */
}

/* The runtime keeps the whole dump in its own memory, and must not run out of that. It also sends a
 * dump to every session that is open, so they take turns. NULL without an error means "later". */
static struct memory_share *share_for_stream(const struct snapshot_stream *self,
                                             uint64_t *buffer_bytes, GError **error)
{
    struct memory_room room;

    if (!memory_gauge_read(self->state->plan->gauge, self->state->base.target->pid, &room, error))
        return NULL;

    struct memory_share *share = memory_share_take(STREAM_RANKS, room.machine_pid);

    *buffer_bytes = share ? memory_share_of(share, room.bytes) : 0;
    if (!share || *buffer_bytes >= LEAST_BUFFER_BYTES)
        return share;
    memory_share_free(share);
    fail(error, ERROR_FAILED,
         "it has only %" PRIu64 " MiB of memory left, and its runtime would keep the dump there.\n"
         "Raise its limit, or look for a leak with --lifetime.",
         room.bytes / MIB);
    return NULL;
}

static void open_stream(struct snapshot_stream *self)
{
    struct heap_state *state = self->state;
    const struct runtime *runtime = state->base.runtime;
    g_autoptr(GError) error = NULL;
    uint64_t buffer_bytes = 0;
    struct memory_share *share = share_for_stream(self, &buffer_bytes, &error);

    if (!share) {
        if (error)
            heap_give_up(state, "%s", error->message);
        else if (!state->due.queued_ticks++)
            g_message("waiting for the snapshots that are being taken already");
        else if (state->due.queued_ticks > MAX_QUEUED_TICKS)
            heap_give_up(state, "the others before it did not end. Is an allocbpf suspended?");
        return;
    }

    struct snapshot *snapshot = snapshot_new(state->base.pid, state->base.catalog, share);
    struct heap_sink sink = snapshot_sink(snapshot, state->base.target->symbolizer);

    self->own[1] = self->own[0];
    self->own[0] = (struct own_collections){now_ns()};
    self->stream = runtime->ops->open_heap(runtime, &sink, buffer_bytes, &error);
    if (!self->stream) {
        snapshot_free(snapshot);
        if (process_age_ns(state->base.target->process) > NS_PER_S || !state->is_armed)
            heap_give_up(state, "%s", error->message);
        return;
    }
    self->snapshot = snapshot;
    self->is_asked = state->due.is_asked;
    state->due.owed -= !state->due.is_asked;
    state->due.is_asked = self->has_heard = false;
    self->silent_ticks = self->stopped_ticks = state->due.queued_ticks = 0;
    self->read_source = g_unix_fd_add(self->stream->fd, G_IO_IN, on_readable, self);
}

/* After an empty stream, another is tried only if that one cost the program no GC, or was asked of
 * a launched runtime that may have been starting, whose heap is still tiny. */
static void open_next_stream(struct snapshot_stream *self)
{
    const struct source_state *base = &self->state->base;
    bool was_starting =
        base->context->is_launch &&
        process_age_ns(base->target->process) < START_UP_NS + (now_ns() - self->own[0].from_ns);

    if (self->state->due.empty_streams >= MAX_EMPTY_STREAMS ||
        (self->state->due.empty_streams && !was_starting &&
         self->last_full_ns >= self->own[0].from_ns))
        heap_give_up(self->state,
                     "its runtime sent no objects. End its other tracing sessions, and see that "
                     "it has memory to spare.");
    else
        open_stream(self);
}

static bool take_own(struct snapshot_stream *self, uint64_t begin_ns)
{
    struct own_collections *own = &self->own[begin_ns < self->own[0].from_ns];
    bool is_own = own->count && begin_ns >= own->from_ns && begin_ns <= own->to_ns;

    own->count -= is_own;
    return is_own;
}

/* Which collections were ours is known only once its stream has ended. */
static void count_collections(struct snapshot_stream *self)
{
    struct heap_state *state = self->state;

    for (guint i = 0; i < self->full_collections->len; i++) {
        uint64_t begin_ns = g_array_index(self->full_collections, uint64_t, i);

        if (take_own(self, begin_ns) || !heap_count_full_gc(state))
            continue;
        self->skipped += state->due.owed == MAX_OWED;
        state->due.owed += state->due.owed < MAX_OWED;
    }
    g_array_set_size(self->full_collections, 0);
}

static void go_on_streaming(struct snapshot_stream *self)
{
    if (self->stream)
        return;
    count_collections(self);
    if ((self->state->due.is_asked || self->state->due.owed) && !self->state->written)
        open_next_stream(self);
}

static void mind_silence(struct snapshot_stream *self)
{
    self->stopped_ticks =
        process_is_stopped(self->state->base.target->pid) ? self->stopped_ticks + 1 : 0;
    if (++self->silent_ticks > MAX_SILENT_TICKS || self->stopped_ticks > MAX_STOPPED_TICKS)
        end_stream(self, false);
}

void snapshot_stream_note_gc(struct snapshot_stream *self, const struct gc_record *record)
{
    if (record->generation != self->state->base.runtime->oldest_generation)
        return;
    if (record->step == GC_COLLECTION_BEGIN) {
        self->last_full_ns = self->full_begin_ns = record->header.time_ns;
    } else if (record->step == GC_COLLECTION_END && self->full_begin_ns) {
        g_array_append_val(self->full_collections, self->full_begin_ns);
        self->full_begin_ns = 0;
        if (self->state->is_armed)
            go_on_streaming(self);
    }
}

static void finish_stream(struct snapshot_stream *self, uint64_t end_ns)
{
    while (self->stream) {
        if (!stream_wait(self->stream->fd, self->state->base.target->pid, end_ns, NULL))
            end_stream(self, false);
        else if (!read_stream(self))
            end_stream(self, true);
    }
    heap_write_the_rest(self->state);
}

void snapshot_stream_tick(struct snapshot_stream *self)
{
    if (self->stream)
        mind_silence(self);
    else
        go_on_streaming(self);
}

void snapshot_stream_finish(struct snapshot_stream *self)
{
    const struct snapshots_due *due = &self->state->due;
    uint64_t end_ns = now_ns() + LAST_STREAM_NS;

    finish_stream(self, end_ns);
    count_collections(self);
    if (due->owed && !due->empty_streams && now_ns() < end_ns &&
        !process_is_gone(self->state->base.target->process)) {
        open_stream(self);
        finish_stream(self, end_ns);
    }
    if (due->owed + self->skipped)
        source_warn(&self->state->base,
                    "%u of its full collections got no snapshot, since they came faster than "
                    "those could be taken, or just before the end.",
                    due->owed + self->skipped);
}
