/* Snapshots of the heap. One runtime's collector waits in a probe while we walk; the other makes
 * and streams them itself, in a collection that we cause. See docs/heap.md. */
#include "shots/memory_room.h"
#include "shots/shot.h"
#include "source.h"

#include <allocbpf/units.h>
#include <glib-unix.h>
#include <heap.skel.h>
#include <poll.h>

#define PATIENCE_NS NS_PER_S
#define STREAM_PATIENCE_MS 120000 /* it is silent until it has dumped the whole heap */
#define MAX_EMPTY_STREAMS 50      /* a runtime that is starting does not collect yet */
#define MAX_OWED 4

/* So many of the full collections that began in that time were ours. */
struct own_collections {
    uint64_t from_ns, to_ns;
    unsigned count;
};

struct shot_watch {
    const struct source_context *context;
    struct shot_plan *plan;
    const struct target *target;
    bool is_armed;

    uint64_t requests; /* the plan's, as far as they are known here */
    bool is_asked;     /* for a snapshot that has not begun */
    bool has_said_wait;
    unsigned owed, skipped; /* snapshots for the counter */

    struct shot *written; /* or NULL */
    guint write_source;

    /* For a runtime whose heap we walk. */
    struct probe_set *probes;
    volatile struct heap_hold *hold;
    uint64_t number; /* of the last RECORD_HEAP */

    /* For the other. */
    struct shot *streamed;
    struct heap_stream *stream;
    bool is_stream_asked;
    guint read_source;
    unsigned empty_streams;
    struct own_collections
        own[2];             /* of the last stream, and the one before, whose records may be late */
    uint64_t full_begin_ns; /* of the one that is running, or 0 */
    GArray *full_collections; /* the beginnings of those that are not counted yet */
};

SOURCE_PROGRAM(heap_bpf)

static bool is_wanted(const struct modes *modes)
{
    return modes->shots;
}

static bool write_some(struct shot_watch *watch)
{
    if (shot_write_some(watch->written, watch->context->sink))
        return true;
    g_clear_pointer(&watch->written, shot_free);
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
    const struct shot_watch *watch = pointer;

    watch->hold->progress_ns = now_ns();
    return watch->hold->waiting == watch->number;
}

static void write_the_rest(struct shot_watch *watch)
{
    while (watch->written && write_some(watch))
        is_held(watch);
}

/* Takes over `shot`. */
static void begin_to_write(struct shot_watch *watch, struct shot *shot, bool was_asked)
{
    write_the_rest(watch);
    watch->written = shot;
    watch->write_source = g_idle_add_full(G_PRIORITY_DEFAULT, on_idle, watch, NULL);
    watch->plan->unwritten++;
    watch->plan->has_served |= was_asked;
    watch->plan->has_failed |= shot->graph->is_partial;
}

static void note_requests(struct shot_watch *watch)
{
    watch->is_asked |= watch->requests != watch->plan->requests;
    watch->requests = watch->plan->requests;
}

static void walk(struct shot_watch *watch, const struct heap_record *record)
{
    struct runtime *runtime = watch->target->runtime;
    struct shot *shot = shot_new((uint32_t)watch->target->pid, watch->context->catalog);
    struct heap_sink sink = shot_sink(shot, watch->target->symbolizer);
    struct heap_moment moment = {runtime->oldest_generation, .subject = record->subject};

    write_the_rest(watch); /* so that only one takes memory */
    shot->time_ns = record->header.time_ns;
    shot->is_held = is_held;
    shot->context = watch;
    if (sink.is_held(shot) && !runtime->ops->walk_heap(runtime, &moment, &sink))
        shot->graph->is_partial = true;
    sink.is_held(shot);
    begin_to_write(watch, shot, watch->is_asked);
    watch->is_asked = watch->has_said_wait = false;
}

static void answer(struct shot_watch *watch, const struct heap_record *record)
{
    watch->number = record->number;
    note_requests(watch);
    if (shot_plan_count(watch->plan) || watch->is_asked)
        walk(watch, record);
    watch->hold->answered = record->number;
}

static void give_up(struct shot_watch *watch, const char *reason)
{
    g_autofree char *line =
        g_strdelimit(g_strconcat("a snapshot could not be taken: ", reason, NULL), "\n", ' ');

    source_warn(watch->context, watch->target, line);
    watch->plan->has_failed = true;
    watch->plan->has_served |= watch->is_asked;
    watch->is_asked = false;
    watch->owed = 0;
}

static void end_stream(struct shot_watch *watch)
{
    struct shot *shot = g_steal_pointer(&watch->streamed);

    shot->time_ns = watch->stream->walk_ns;
    watch->own[0].to_ns = now_ns();
    watch->own[0].count = watch->stream->collections;
    shot->graph->is_partial |= !watch->stream->is_whole;
    g_clear_handle_id(&watch->read_source, g_source_remove);
    watch->stream->free(watch->stream);
    watch->stream = NULL;
    if (shot->time_ns) {
        watch->empty_streams = 0;
        begin_to_write(watch, shot, watch->is_stream_asked);
        return;
    }
    shot_free(shot);
    watch->is_asked |= watch->is_stream_asked;
    watch->owed += !watch->is_stream_asked;
    if (++watch->empty_streams >= MAX_EMPTY_STREAMS)
        give_up(watch, "its runtime sent no objects. End its other tracing sessions, and see that "
                       "it has memory to spare.");
}

static gboolean on_readable(int fd, GIOCondition condition, void *pointer)
{
    struct shot_watch *watch = pointer;

    (void)fd;
    (void)condition;
    if (!watch->stream->read(watch->stream))
        end_stream(watch);
    return G_SOURCE_CONTINUE; /* until it is removed */
}

/* The runtime keeps the whole dump in its own memory, and must not run out of that. */
static void open_stream(struct shot_watch *watch)
{
    const struct runtime *runtime = watch->target->runtime;
    struct shot *shot = shot_new((uint32_t)watch->target->pid, watch->context->catalog);
    struct heap_sink sink = shot_sink(shot, watch->target->symbolizer);
    g_autoptr(GError) error = NULL;

    watch->own[1] = watch->own[0];
    watch->own[0] = (struct own_collections){now_ns()};
    watch->stream =
        runtime->ops->open_heap(runtime, &sink, memory_room_of(watch->target->pid) / 2, &error);
    if (!watch->stream) {
        shot_free(shot);
        if (process_age_ns(watch->target->process) > NS_PER_S || !watch->is_armed)
            give_up(watch, error->message);
        return;
    }
    watch->streamed = shot;
    watch->is_stream_asked = watch->is_asked;
    watch->owed -= !watch->is_asked;
    watch->is_asked = false;
    watch->read_source = g_unix_fd_add(watch->stream->fd, G_IO_IN, on_readable, watch);
}

static bool take_own(struct shot_watch *watch, uint64_t begin_ns)
{
    struct own_collections *own = &watch->own[begin_ns < watch->own[0].from_ns];
    bool is_own = own->count && begin_ns >= own->from_ns && begin_ns <= own->to_ns;

    own->count -= is_own;
    return is_own;
}

/* Which collections were ours is known only once its stream has ended. */
static void count_collections(struct shot_watch *watch)
{
    for (guint i = 0; i < watch->full_collections->len; i++) {
        uint64_t begin_ns = g_array_index(watch->full_collections, uint64_t, i);

        if (take_own(watch, begin_ns) || !shot_plan_count(watch->plan))
            continue;
        watch->skipped += watch->owed == MAX_OWED;
        watch->owed += watch->owed < MAX_OWED;
    }
    g_array_set_size(watch->full_collections, 0);
}

static void go_on_streaming(struct shot_watch *watch)
{
    if (watch->stream)
        return;
    count_collections(watch);
    if ((watch->is_asked || watch->owed) && !watch->written)
        open_stream(watch);
}

static void note_step(struct shot_watch *watch, const struct gc_record *record)
{
    if (record->generation != watch->target->runtime->oldest_generation)
        return;
    if (record->step == GC_COLLECTION_BEGIN) {
        watch->full_begin_ns = record->header.time_ns;
    } else if (record->step == GC_COLLECTION_END && watch->full_begin_ns) {
        g_array_append_val(watch->full_collections, watch->full_begin_ns);
        watch->full_begin_ns = 0;
        if (watch->is_armed)
            go_on_streaming(watch);
    }
}

static void consume(void *pointer, const struct record_header *record)
{
    struct shot_watch *watch = pointer;
    const struct heap_record *heap = (const struct heap_record *)record;

    if (record->kind == RECORD_HEAP && heap->is_for_shot && watch->is_armed)
        answer(watch, heap);
    else if (record->kind == RECORD_GC && watch->target->runtime->ops->open_heap)
        note_step(watch, (const struct gc_record *)record);
}

static void tick(void *pointer)
{
    struct shot_watch *watch = pointer;
    const struct target *target = watch->target;

    shot_plan_update(watch->plan);
    note_requests(watch);
    if (target->runtime->ops->open_heap) {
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

static void finish_stream(struct shot_watch *watch)
{
    while (watch->stream && watch->stream->read(watch->stream) &&
           poll(&(struct pollfd){watch->stream->fd, POLLIN}, 1, STREAM_PATIENCE_MS) > 0)
        continue;
    if (watch->stream)
        end_stream(watch);
    write_the_rest(watch);
}

static void flush(void *pointer, bool is_last, struct event_progress *progress)
{
    struct shot_watch *watch = pointer;

    (void)progress;
    if (!is_last)
        return;
    note_requests(watch);
    finish_stream(watch);
    count_collections(watch);
    if (watch->owed && !process_is_gone(watch->target->process)) {
        open_stream(watch);
        finish_stream(watch);
    }

    g_autofree char *missed =
        g_strdup_printf("%u of its full collections got no snapshot, since they came faster than "
                        "those could be taken, or just before the end.",
                        watch->owed + watch->skipped);

    source_warn(watch->context, watch->target, watch->owed + watch->skipped ? missed : NULL);
    if (watch->is_asked)
        give_up(watch, !watch->target->runtime->ops->open_heap
                           ? "the recording ended before its next full collection. Record for "
                             "longer, or have the program call GC.Collect."
                           : "the recording ended first. Record for longer.");
}

static void disarm(void *pointer)
{
    struct shot_watch *watch = pointer;

    watch->is_armed = false;
    watch->hold->answered = UINT64_MAX; /* nobody need wait */
    g_clear_pointer(&watch->probes, probe_set_free);
}

static void release(void *pointer)
{
    struct shot_watch *watch = pointer;

    g_array_unref(watch->full_collections);
    g_free(watch);
}

static void *arm(const struct source_context *context, void *skeleton, struct target *target,
                 GError **error)
{
    struct heap_bpf *program = skeleton;
    struct shot_watch watch = {context,
                               context->shots,
                               target,
                               true,
                               context->shots->requests,
                               context->shots->has_first,
                               .hold = &program->bss->holds[target->index]};

    *watch.hold = (struct heap_hold){.patience_ns = PATIENCE_NS,
                                     .shot_generation = target->runtime->oldest_generation};
    if (target->runtime->ops->walk_heap &&
        !(watch.probes = source_arm(context, program->obj, target, 1U << PROBE_HEAP, error)))
        return NULL;
    watch.full_collections = g_array_new(false, false, sizeof(uint64_t));
    return g_memdup2(&watch, sizeof(watch));
}

const struct source_ops shot_source = {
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
