/* Snapshots of the heap. One runtime's collector waits in a probe while we walk; the other makes
 * and streams them itself, in a collection that we cause. See docs/heap.md. */
#include "snapshots/snapshot.h"
#include "source.h"
#include "stream_wait.h"

#include <allocbpf/error.h>
#include <allocbpf/units.h>
#include <glib-unix.h>
#include <heap.skel.h>
#include <inttypes.h>
#include <unistd.h>

#define PATIENCE_NS NS_PER_S
#define LAST_STREAM_NS (5 * NS_PER_S) /* once the recording has been told to stop */
#define MAX_SILENT_TICKS 1200         /* a stream is silent until the whole heap is dumped */
#define MAX_STOPPED_TICKS 50
#define MAX_QUEUED_TICKS 1200
#define MAX_EMPTY_STREAMS 50 /* a runtime that is starting does not collect yet */
#define LEAST_BUFFER_BYTES (8 * MIB)
/* A walk cannot wait for a larger share of memory, and a stream can. */
#define WALK_RANKS 16
#define STREAM_RANKS 3
#define MAX_OWED 4

/* So many of the full collections that began in that time were ours. */
struct own_collections {
    uint64_t from_ns, to_ns;
    unsigned count;
};

struct snapshot_watch {
    const struct source_context *context;
    struct snapshot_plan *plan;
    const struct target *target;
    bool is_armed;

    uint64_t requests; /* the plan's, as far as they are known here */
    bool is_asked;     /* for a snapshot that has not begun */
    bool has_said_wait;
    unsigned owed, skipped; /* snapshots for the counter */
    char *refusal;          /* the last, so as not to repeat it */

    struct snapshot *written; /* or NULL */
    guint write_source;

    /* For a runtime whose heap we walk. */
    struct probe_set *probes;
    volatile struct heap_hold *hold;
    uint64_t number; /* of the last RECORD_HEAP */

    /* For the other. */
    struct snapshot *streamed;
    struct heap_stream *stream;
    bool is_stream_asked, has_heard;
    guint read_source;
    unsigned empty_streams, silent_ticks, stopped_ticks, queued_ticks;
    struct own_collections
        own[2];             /* of the last stream, and the one before, whose records may be late */
    uint64_t full_begin_ns; /* of the one that is running, or 0 */
    uint64_t last_full_ns;
    GArray *full_collections; /* the beginnings of those that are not counted yet */
};

SOURCE_PROGRAM(heap_bpf)

static bool is_wanted(const struct record_config *config)
{
    return config->modes & MODE_SNAPSHOT;
}

static bool write_some(struct snapshot_watch *watch)
{
    if (snapshot_write_some(watch->written, watch->context->sink))
        return true;
    g_clear_pointer(&watch->written, snapshot_free);
    g_clear_handle_id(&watch->write_source, g_source_remove);
    watch->plan->unwritten--;
    return false;
}

static gboolean on_idle(void *watch)
{
    write_some(watch);
    return G_SOURCE_CONTINUE; /* until it is removed */
}

static bool is_held(void *pointer)
{
    const struct snapshot_watch *watch = pointer;

    watch->hold->progress_ns = now_ns();
    return watch->hold->waiting == watch->number;
}

static void write_the_rest(struct snapshot_watch *watch)
{
    while (watch->written && write_some(watch))
        is_held(watch);
}

/* Takes over `snapshot`. */
static void begin_to_write(struct snapshot_watch *watch, struct snapshot *snapshot, bool was_asked)
{
    write_the_rest(watch);
    watch->written = snapshot;
    watch->write_source = g_idle_add_full(G_PRIORITY_DEFAULT, on_idle, watch, NULL);
    watch->plan->unwritten++;
    watch->plan->has_served |= was_asked;
    watch->plan->has_failed |= snapshot->graph->is_partial;
}

static void note_requests(struct snapshot_watch *watch)
{
    watch->is_asked |= watch->requests != watch->plan->requests;
    watch->requests = watch->plan->requests;
}

/* Drops every snapshot that is due. */
G_GNUC_PRINTF(2, 3)
static void give_up(struct snapshot_watch *watch, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);

    g_autofree char *reason = g_strdelimit(g_strdup_vprintf(format, arguments), "\n", ' ');
    g_autofree char *line = g_strconcat("a snapshot could not be taken: ", reason, NULL);

    va_end(arguments);
    if (g_strcmp0(watch->refusal, line) != 0)
        source_warn(watch->context, watch->target, line);
    g_free(watch->refusal);
    watch->refusal = g_steal_pointer(&line);
    watch->plan->has_failed = true;
    watch->plan->has_served |= watch->is_asked;
    watch->is_asked = watch->has_said_wait = false;
    watch->owed = watch->empty_streams = watch->queued_ticks = 0;
}

/* Our own limits include every one that we have in common with the target. With no reading, nothing
 * fits. */
static void set_budget(const struct snapshot_watch *watch, struct snapshot *snapshot)
{
    struct memory_room room = {0};

    memory_gauge_read(watch->plan->gauge, getpid(), &room, NULL);
    snapshot->most_bytes = memory_share_of(snapshot->share, room.bytes);
}

static void refuse_as_too_big(struct snapshot_watch *watch, const struct snapshot *snapshot)
{
    give_up(watch,
            "allocbpf would need over %" PRIu64 " MiB, which is its share of the memory that its "
            "cgroup and the machine have left. Run it outside the container, or raise the limit.",
            snapshot->most_bytes / MIB);
}

static void walk(struct snapshot_watch *watch, const struct heap_record *record)
{
    write_the_rest(watch); /* so that only one takes memory */

    struct memory_share *share = memory_share_take(WALK_RANKS, 0);

    if (!share) {
        give_up(watch, "too many others are being taken on this machine. Try again after them.");
        return;
    }

    struct runtime *runtime = watch->target->runtime;
    struct snapshot *snapshot =
        snapshot_new((uint32_t)watch->target->pid, watch->context->catalog, share);
    struct heap_sink sink = snapshot_sink(snapshot, watch->target->symbolizer);
    struct heap_moment moment = {runtime->oldest_generation, .subject = record->subject};

    set_budget(watch, snapshot);
    snapshot->time_ns = record->header.time_ns;
    snapshot->is_held = is_held;
    snapshot->context = watch;
    if (sink.is_held(snapshot) && !runtime->ops->walk_heap(runtime, &moment, &sink))
        snapshot->graph->is_partial = true;
    sink.is_held(snapshot);
    if (snapshot_is_too_big(snapshot)) {
        refuse_as_too_big(watch, snapshot);
        snapshot_free(snapshot);
        return;
    }
    begin_to_write(watch, snapshot, watch->is_asked);
    watch->is_asked = watch->has_said_wait = false;
}

static void answer(struct snapshot_watch *watch, const struct heap_record *record)
{
    watch->number = record->number;
    note_requests(watch);
    if (snapshot_plan_count(watch->plan) || watch->is_asked)
        walk(watch, record);
    watch->hold->answered = record->number;
}

static void warn_of_overflow(const struct snapshot_watch *watch, const struct heap_stream *stream)
{
    g_autofree char *text = g_strdup_printf("its heap's dump did not fit into the %" PRIu64
                                            " MiB that its runtime could hold: a share "
                                            "of the memory that it has left, and at most 4 GiB.",
                                            stream->buffer_bytes / MIB);

    source_warn(watch->context, watch->target, stream->has_overflowed ? text : NULL);
}

/* `has_ended` is false if we have stopped waiting for it. */
static void end_stream(struct snapshot_watch *watch, bool has_ended)
{
    struct snapshot *snapshot = g_steal_pointer(&watch->streamed);
    struct heap_stream *stream = g_steal_pointer(&watch->stream);

    snapshot->time_ns = stream->walk_ns;
    watch->own[0].to_ns = now_ns();
    watch->own[0].count = stream->collections;
    snapshot->graph->is_partial |= !stream->is_whole;
    warn_of_overflow(watch, stream);
    g_clear_handle_id(&watch->read_source, g_source_remove);
    stream->free(stream);
    if (snapshot->time_ns && !snapshot_is_too_big(snapshot)) {
        watch->empty_streams = 0;
        begin_to_write(watch, snapshot, watch->is_stream_asked);
        return;
    }
    watch->is_asked |= watch->is_stream_asked;
    watch->owed += !watch->is_stream_asked;
    watch->empty_streams++;
    if (snapshot_is_too_big(snapshot))
        refuse_as_too_big(watch, snapshot);
    else if (!has_ended && process_is_stopped(watch->target->pid))
        give_up(watch,
                "it is stopped, so its runtime cannot answer. Let it go on with: kill -CONT %d",
                watch->target->pid);
    else if (!has_ended)
        give_up(watch, "its runtime did not answer in time. See that it is running, and record for "
                       "longer.");
    snapshot_free(snapshot);
}

/* By its first byte the runtime has filled its buffers, which may have come out of our memory too.
 */
static bool read_stream(struct snapshot_watch *watch)
{
    if (!watch->has_heard)
        set_budget(watch, watch->streamed);
    watch->has_heard = true;
    watch->silent_ticks = watch->stopped_ticks = 0;
    return watch->stream->read(watch->stream);
}

static gboolean on_readable(int fd, GIOCondition condition, void *pointer)
{
    struct snapshot_watch *watch = pointer;

    (void)fd;
    (void)condition;
    if (!read_stream(watch))
        end_stream(watch, true);
    return G_SOURCE_CONTINUE; /* until it is removed */
}

/* The runtime keeps the whole dump in its own memory, and must not run out of that. It also sends a
 * dump to every session that is open, so they take turns. NULL without an error means "later". */
static struct memory_share *share_for_stream(const struct snapshot_watch *watch,
                                             uint64_t *buffer_bytes, GError **error)
{
    struct memory_room room;

    if (!memory_gauge_read(watch->plan->gauge, watch->target->pid, &room, error))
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

static void open_stream(struct snapshot_watch *watch)
{
    const struct runtime *runtime = watch->target->runtime;
    g_autoptr(GError) error = NULL;
    uint64_t buffer_bytes = 0;
    struct memory_share *share = share_for_stream(watch, &buffer_bytes, &error);

    if (!share) {
        if (error)
            give_up(watch, "%s", error->message);
        else if (!watch->queued_ticks++)
            watch->plan->say("waiting for the snapshots that are being taken already");
        else if (watch->queued_ticks > MAX_QUEUED_TICKS)
            give_up(watch, "the others before it did not end. Is an allocbpf suspended?");
        return;
    }

    struct snapshot *snapshot =
        snapshot_new((uint32_t)watch->target->pid, watch->context->catalog, share);
    struct heap_sink sink = snapshot_sink(snapshot, watch->target->symbolizer);

    watch->own[1] = watch->own[0];
    watch->own[0] = (struct own_collections){now_ns()};
    watch->stream = runtime->ops->open_heap(runtime, &sink, buffer_bytes, &error);
    if (!watch->stream) {
        snapshot_free(snapshot);
        if (process_age_ns(watch->target->process) > NS_PER_S || !watch->is_armed)
            give_up(watch, "%s", error->message);
        return;
    }
    watch->streamed = snapshot;
    watch->is_stream_asked = watch->is_asked;
    watch->owed -= !watch->is_asked;
    watch->is_asked = watch->has_heard = false;
    watch->silent_ticks = watch->stopped_ticks = watch->queued_ticks = 0;
    watch->read_source = g_unix_fd_add(watch->stream->fd, G_IO_IN, on_readable, watch);
}

/* After an empty stream, another is tried only if that one cost the program no collection. */
static void open_next_stream(struct snapshot_watch *watch)
{
    if (watch->empty_streams >= MAX_EMPTY_STREAMS ||
        (watch->empty_streams && watch->last_full_ns >= watch->own[0].from_ns))
        give_up(watch, "its runtime sent no objects. End its other tracing sessions, and see that "
                       "it has memory to spare.");
    else
        open_stream(watch);
}

static bool take_own(struct snapshot_watch *watch, uint64_t begin_ns)
{
    struct own_collections *own = &watch->own[begin_ns < watch->own[0].from_ns];
    bool is_own = own->count && begin_ns >= own->from_ns && begin_ns <= own->to_ns;

    own->count -= is_own;
    return is_own;
}

/* Which collections were ours is known only once its stream has ended. */
static void count_collections(struct snapshot_watch *watch)
{
    for (guint i = 0; i < watch->full_collections->len; i++) {
        uint64_t begin_ns = g_array_index(watch->full_collections, uint64_t, i);

        if (take_own(watch, begin_ns) || !snapshot_plan_count(watch->plan))
            continue;
        watch->skipped += watch->owed == MAX_OWED;
        watch->owed += watch->owed < MAX_OWED;
    }
    g_array_set_size(watch->full_collections, 0);
}

static void go_on_streaming(struct snapshot_watch *watch)
{
    if (watch->stream)
        return;
    count_collections(watch);
    if ((watch->is_asked || watch->owed) && !watch->written)
        open_next_stream(watch);
}

static void mind_silence(struct snapshot_watch *watch)
{
    watch->stopped_ticks = process_is_stopped(watch->target->pid) ? watch->stopped_ticks + 1 : 0;
    if (++watch->silent_ticks > MAX_SILENT_TICKS || watch->stopped_ticks > MAX_STOPPED_TICKS)
        end_stream(watch, false);
}

static void note_step(struct snapshot_watch *watch, const struct gc_record *record)
{
    if (record->generation != watch->target->runtime->oldest_generation)
        return;
    if (record->step == GC_COLLECTION_BEGIN) {
        watch->last_full_ns = watch->full_begin_ns = record->header.time_ns;
    } else if (record->step == GC_COLLECTION_END && watch->full_begin_ns) {
        g_array_append_val(watch->full_collections, watch->full_begin_ns);
        watch->full_begin_ns = 0;
        if (watch->is_armed)
            go_on_streaming(watch);
    }
}

static void consume(void *pointer, const struct record_header *record)
{
    struct snapshot_watch *watch = pointer;
    const struct heap_record *heap = (const struct heap_record *)record;

    if (record->kind == RECORD_HEAP && heap->is_for_snapshot && watch->is_armed)
        answer(watch, heap);
    else if (record->kind == RECORD_GC && watch->target->runtime->ops->open_heap)
        note_step(watch, (const struct gc_record *)record);
}

static void tick(void *pointer)
{
    struct snapshot_watch *watch = pointer;
    const struct target *target = watch->target;

    snapshot_plan_update(watch->plan);
    note_requests(watch);
    if (watch->stream) {
        mind_silence(watch);
    } else if (target->runtime->ops->open_heap) {
        go_on_streaming(watch);
    } else if (watch->is_asked && !watch->has_said_wait) {
        g_autofree char *text =
            g_strdup_printf("waiting for the next full collection of %s (PID %d), since %s cannot "
                            "be made to collect",
                            target->name, target->pid, target->runtime->description);

        watch->plan->say(text);
        watch->has_said_wait = true;
    }
}

static void finish_stream(struct snapshot_watch *watch, uint64_t end_ns)
{
    while (watch->stream) {
        if (!stream_wait(watch->stream->fd, watch->target->pid, end_ns, NULL))
            end_stream(watch, false);
        else if (!read_stream(watch))
            end_stream(watch, true);
    }
    write_the_rest(watch);
}

static void flush(void *pointer, bool is_last, struct event_progress *progress)
{
    struct snapshot_watch *watch = pointer;
    uint64_t end_ns = now_ns() + LAST_STREAM_NS;

    (void)progress;
    if (!is_last)
        return;
    note_requests(watch);
    finish_stream(watch, end_ns);
    count_collections(watch);
    if (watch->owed && !watch->empty_streams && now_ns() < end_ns &&
        !process_is_gone(watch->target->process)) {
        open_stream(watch);
        finish_stream(watch, end_ns);
    }

    g_autofree char *missed =
        g_strdup_printf("%u of its full collections got no snapshot, since they came faster than "
                        "those could be taken, or just before the end.",
                        watch->owed + watch->skipped);

    source_warn(watch->context, watch->target, watch->owed + watch->skipped ? missed : NULL);
    if (watch->is_asked)
        give_up(watch, "%s",
                !watch->target->runtime->ops->open_heap
                    ? "the recording ended before its next full collection. Record for "
                      "longer, or have the program call GC.Collect."
                    : "the recording ended first. Record for longer.");
}

static void disarm(void *pointer)
{
    struct snapshot_watch *watch = pointer;

    watch->is_armed = false;
    watch->hold->answered = UINT64_MAX; /* nobody need wait */
    g_clear_pointer(&watch->probes, probe_set_free);
}

static void release(void *pointer)
{
    struct snapshot_watch *watch = pointer;

    g_array_unref(watch->full_collections);
    g_free(watch->refusal);
    g_free(watch);
}

static void *arm(const struct source_context *context, void *skeleton, struct target *target,
                 GError **error)
{
    struct heap_bpf *program = skeleton;
    struct snapshot_watch watch = {context,
                                   context->snapshots,
                                   target,
                                   true,
                                   context->snapshots->requests,
                                   context->snapshots->has_first,
                                   .hold = &program->bss->holds[target->index]};

    if (!watch.plan->gauge && !(watch.plan->gauge = memory_gauge_new(error)))
        return NULL;
    *watch.hold = (struct heap_hold){.patience_ns = PATIENCE_NS,
                                     .snapshot_generation = target->runtime->oldest_generation};
    if (target->runtime->ops->walk_heap &&
        !(watch.probes = source_arm(context, program->obj, target, 1U << PROBE_HEAP, error)))
        return NULL;
    watch.full_collections = g_array_new(false, false, sizeof(uint64_t));
    return g_memdup2(&watch, sizeof(watch));
}

const struct source_ops snapshot_source = {
    .is_wanted = is_wanted,
    .open = open_program,
    .close = close_program,
    .arm = arm,
    .consume = consume,
    .tick = tick,
    .flush = flush,
    .disarm = disarm,
    .release = release,
};
