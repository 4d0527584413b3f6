#include "diagnostics.h"

#include "eventpipe.h"

#include <allocbpf/error.h>
#include <allocbpf/units.h>
#include <poll.h>

#define FINISH_NS (60 * NS_PER_S)
#define BUFFER_MB 256

struct session {
    struct event_stream stream;
    struct eventpipe *pipe;
};

static bool read_stream(struct event_stream *stream)
{
    return eventpipe_read(((struct session *)stream)->pipe, &stream->progress);
}

static bool has_more(const struct event_stream *stream)
{
    return poll(&(struct pollfd){stream->fd, POLLIN}, 1, EVENTPIPE_ANSWER_S * 1000);
}

static void finish(struct event_stream *stream)
{
    uint64_t end_ns = now_ns() + FINISH_NS;

    if (read_stream(stream))
        eventpipe_stop(((struct session *)stream)->pipe);
    while (read_stream(stream) && now_ns() < end_ns && has_more(stream))
        continue;
}

static void free_session(struct event_stream *stream)
{
    eventpipe_free(((struct session *)stream)->pipe);
    g_free(stream);
}

struct event_stream *coreclr_open_events(const struct runtime *runtime, const char *source,
                                         struct program_event_sink sink, GError **error)
{
    static const struct event_stream_ops ops = {read_stream, finish, free_session,
                                                "System.Diagnostics.Tracing."};
    const struct eventpipe_options options = {source, UINT64_MAX, BUFFER_MB, sink,
                                              "use --window marker"};
    struct session session = {{&ops}, eventpipe_open(runtime, &options, error)};

    if (!session.pipe)
        return NULL;
    session.stream.fd = eventpipe_fd(session.pipe);
    while (!eventpipe_has_begun(session.pipe) && has_more(&session.stream) &&
           read_stream(&session.stream))
        continue;
    if (eventpipe_has_begun(session.pipe))
        return g_memdup2(&session, sizeof(session));
    eventpipe_free(session.pipe);
    fail(error, ERROR_FAILED,
         "its runtime did not turn on the events of %s.\nIf the process is stopped, let it go "
         "on. Otherwise end some of its tracing sessions, or use --window marker.",
         source);
    return NULL;
}
