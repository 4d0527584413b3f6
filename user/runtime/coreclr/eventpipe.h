/* A session of EventPipe for one provider, over the runtime's diagnostics socket. */
#pragma once

#include "runtime.h"

struct eventpipe;

struct eventpipe_options {
    struct event_selection events;
    struct program_event_sink sink;
    const char *alternative; /* ends the advice in an error */
};

/* As runtime_ops.check_channel. */
bool eventpipe_check(const struct runtime *runtime, GError **error);

/* Asks for the session, without waiting for the answer. The caller owns the result. Returns NULL
 * and sets `error` on failure. */
struct eventpipe *eventpipe_open(const struct runtime *runtime,
                                 const struct eventpipe_options *options, GError **error);
void eventpipe_free(struct eventpipe *session);

int eventpipe_fd(const struct eventpipe *session);

/* Consumes what has come, without waiting. Returns false once no more will. */
bool eventpipe_read(struct eventpipe *session, struct stream_progress *progress);

/* Whether the runtime has said yes. */
bool eventpipe_has_begun(const struct eventpipe *session);

/* Asks the runtime, once it has, to send the rest and end the stream. */
void eventpipe_stop(struct eventpipe *session);

/* As runtime_ops.open_events. A source is an EventSource. */
struct event_stream *coreclr_open_events(const struct runtime *runtime,
                                         struct event_selection events,
                                         struct program_event_sink sink,
                                         const atomic_bool *is_stopping, GError **error);
