/* An EventPipe session over the runtime's diagnostics socket. It needs no setting, so a launched
 * runtime never waits for us, and the runtime ends it by itself if we die. */
#include "eventpipe.h"
#include "settings.h"
#include "stream_wait.h"

#include <allocbpf/error.h>
#include <allocbpf/units.h>

#define ANSWER_NS (10 * NS_PER_S)
#define FINISH_NS (10 * NS_PER_S)

struct session {
    struct event_stream stream;
    struct eventpipe *pipe;
    pid_t pid;
};

static bool read_stream(struct event_stream *stream)
{
    return eventpipe_read(((struct session *)stream)->pipe, &stream->progress);
}

static void finish(struct event_stream *stream)
{
    struct session *session = (struct session *)stream;
    uint64_t end_ns = now_ns() + FINISH_NS;

    if (read_stream(stream))
        eventpipe_stop(session->pipe);
    while (read_stream(stream) && stream_wait(stream->fd, session->pid, end_ns, NULL))
        continue;
}

static void free_session(struct event_stream *stream)
{
    eventpipe_free(((struct session *)stream)->pipe);
    g_free(stream);
}

struct event_stream *coreclr_open_events(const struct runtime *runtime,
                                         struct event_selection events,
                                         struct program_event_sink sink,
                                         const atomic_bool *is_stopping, GError **error)
{
    static const struct event_stream_ops ops = {read_stream, finish, free_session,
                                                "System.Diagnostics.Tracing."};
    const struct eventpipe_options options = {events, sink, "use --window marker"};
    struct session session = {{&ops}, .pid = process_pid(runtime->process)};
    uint64_t end_ns = now_ns() + ANSWER_NS;

    if (coreclr_check_event_sources(runtime->process, error))
        session.pipe = eventpipe_open(runtime, &options, error);
    if (!session.pipe)
        return NULL;
    session.stream.fd = eventpipe_fd(session.pipe);
    while (!eventpipe_has_begun(session.pipe) &&
           stream_wait(session.stream.fd, session.pid, end_ns, is_stopping) &&
           read_stream(&session.stream))
        continue;
    if (eventpipe_has_begun(session.pipe))
        return g_memdup2(&session, sizeof(session));
    eventpipe_free(session.pipe);
    if (is_stopping && *is_stopping)
        fail(error, ERROR_FAILED, "allocbpf was told to stop before its runtime had answered.");
    else
        fail(error, ERROR_FAILED,
             "its runtime did not turn on the events of %s.\nIf the process is stopped, let it go "
             "on. Otherwise end some of its tracing sessions, or use --window marker.",
             events.source);
    return NULL;
}
