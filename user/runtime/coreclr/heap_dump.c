#include "heap_dump.h"

#include "eventpipe.h"
#include "nettrace.h"

#define PROVIDER "Microsoft-Windows-DotNETRuntime"
#define KEYWORDS 0x900001 /* GC events, a dump of the heap, and a GC to make it in */

enum event_id {
    COLLECTION_END = 2,
    ROOTS = 16,
    DEPENDENT_HANDLES = 17,
    OBJECTS = 18,
    REFERENCES = 19,
    STATIC_FIELDS = 38,
};

enum root_source {
    FROM_STACK,
    FROM_FINALIZER_QUEUE,
    FROM_HANDLE,
};

#define ROOT_IS_PINNING 1
#define ROOT_IS_WEAK 2
#define STATIC_IS_FOR_THREAD 1

struct dump {
    struct heap_stream stream;
    struct heap_sink sink;
    struct eventpipe *pipe;
    struct stream_progress progress;
    bool has_end;
};

static void read_object(struct cursor *payload, const struct heap_sink *sink)
{
    uint64_t address = cursor_uint(payload, 8), bytes = cursor_uint(payload, 8);
    uint64_t type = cursor_uint(payload, 8), references = cursor_uint(payload, 8);

    if (!payload->failed)
        sink->add_object(sink->context, address, symbolizer_type(sink->symbolizer, type),
                         MAX((bytes + 7) & ~UINT64_C(7), 8), references);
}

static void read_reference(struct cursor *payload, const struct heap_sink *sink)
{
    uint64_t address = cursor_uint(payload, 8);

    if (cursor_take(payload, 4))
        sink->add_reference(sink->context, address);
}

static void read_root(struct cursor *payload, const struct heap_sink *sink)
{
    struct event_root root = {cursor_uint(payload, 8), ROOT_RUNTIME, NAME_RUNTIME};
    uint64_t source = cursor_uint(payload, 1), flags = cursor_uint(payload, 4);

    if (source == FROM_HANDLE)
        root.name = flags & ROOT_IS_PINNING ? "pinned GC handle" : "GC handle";
    else if (source < FROM_HANDLE)
        root = (struct event_root){root.address, ROOT_PASSING,
                                   source == FROM_STACK ? "a thread's stack" : "finalizer queue"};
    if (cursor_take(payload, 8) && !(flags & ROOT_IS_WEAK))
        sink->add_root(sink->context, &root);
}

/* A key, the value that lives as long as that does, and their handle. */
static void read_dependent_handle(struct cursor *payload, const struct heap_sink *sink)
{
    struct event_root root = {cursor_uint_at(*payload, payload->at + 8, 8), ROOT_PASSING,
                              "dependent handle"};

    if (cursor_take(payload, 24))
        sink->add_root(sink->context, &root);
}

/* The runtime gives the field's name, but not its class. */
static void read_static_field(struct cursor *payload, const struct heap_sink *sink)
{
    uint64_t address = cursor_uint_at(*payload, payload->at + 8, 8);
    uint64_t flags = cursor_uint_at(*payload, payload->at + 24, 4);

    cursor_take(payload, 28);

    g_autofree char *field = nettrace_take_text(payload);
    g_autofree char *name =
        g_strconcat(flags & STATIC_IS_FOR_THREAD ? "thread-static " : "static ", field, NULL);

    if (!payload->failed)
        sink->add_root(sink->context, &(struct event_root){address, ROOT_STATIC, name});
}

bool coreclr_read_heap_event(const struct program_event *event, const struct heap_sink *sink)
{
    static void (*const readers[])(struct cursor *, const struct heap_sink *) = {
        [ROOTS] = read_root,
        [DEPENDENT_HANDLES] = read_dependent_handle,
        [OBJECTS] = read_object,
        [REFERENCES] = read_reference,
        [STATIC_FIELDS] = read_static_field,
    };
    struct cursor payload = event->payload;
    bool has_domain = event->id == STATIC_FIELDS;

    if (event->id >= G_N_ELEMENTS(readers) || !readers[event->id])
        return false;
    cursor_take(&payload, has_domain ? 0 : 4); /* its index */

    uint64_t left = cursor_uint(&payload, 4);

    cursor_take(&payload, has_domain ? 8 + 2 : 2); /* and the runtime's id */
    for (; left && !payload.failed; left--)
        readers[event->id](&payload, sink);
    return event->id == OBJECTS;
}

static void consume(void *consumer, const struct program_event *event)
{
    struct dump *dump = consumer;

    if (coreclr_read_heap_event(event, &dump->sink) && !dump->stream.walk_ns)
        dump->stream.walk_ns = event->time_ns;
    dump->has_end |= event->id == COLLECTION_END && dump->stream.walk_ns;
}

/* The runtime answers once it has collected, and has all of the dump in its buffers. */
static bool read_dump(struct heap_stream *stream)
{
    struct dump *dump = (struct dump *)stream;
    bool has_more = eventpipe_read(dump->pipe, &dump->progress);

    eventpipe_stop(dump->pipe);
    stream->has_overflowed = dump->progress.lost;
    stream->is_whole = dump->has_end && !dump->progress.lost && dump->progress.is_whole;
    return has_more;
}

static void free_dump(struct heap_stream *stream)
{
    eventpipe_free(((struct dump *)stream)->pipe);
    g_free(stream);
}

struct heap_stream *coreclr_open_heap(const struct runtime *runtime, const struct heap_sink *sink,
                                      uint64_t most_bytes, GError **error)
{
    g_autofree struct dump *dump = g_new0(struct dump, 1);
    uint32_t buffer_mb = (uint32_t)CLAMP(most_bytes >> 20, 1, EVENTPIPE_MAX_BUFFER_MB);
    const struct eventpipe_options options = {
        PROVIDER, KEYWORDS, buffer_mb, {consume, dump}, "look for a leak with --lifetime"};

    /* These also collect when the events are turned off. */
    bool collects_twice = g_str_has_prefix(runtime->description, ".NET 8.") ||
                          g_str_has_prefix(runtime->description, ".NET 9.");

    dump->sink = *sink;
    dump->pipe = eventpipe_open(runtime, &options, error);
    if (!dump->pipe)
        return NULL;
    dump->stream = (struct heap_stream){
        eventpipe_fd(dump->pipe), .collections = collects_twice ? 2 : 1,
        .buffer_bytes = (uint64_t)buffer_mb << 20, .read = read_dump, .free = free_dump};
    return &((struct dump *)g_steal_pointer(&dump))->stream;
}
