/* Events that a program writes itself, as its runtime streams them: late, and in order of time only
 * within each thread. */
#pragma once

#include <allocbpf/cursor.h>

/* Its text is valid while it is being consumed. */
struct program_event {
    uint32_t own_tid; /* as the process sees it */
    uint64_t time_ns; /* CLOCK_MONOTONIC */
    const char *name;
    const char *argument; /* the first, in words; NULL if it has none that can be read */
    uint32_t id;          /* in its source */
    struct cursor payload;
    uint64_t activity; /* see activity.h. A start event has the one that it starts, if any */
};

/* Which of a program's events are wanted. */
struct event_selection {
    const char *source;
    uint64_t keywords;
};

struct program_event_sink {
    void (*consume)(void *consumer, const struct program_event *event);
    void *consumer;
};

struct stream_progress {
    uint64_t sorted_ns; /* no event that is still to come is older */
    uint64_t lost;      /* events that the runtime has dropped */
    bool is_whole;      /* the runtime has closed the stream, and all of it was understood */
};

struct event_stream;

struct event_stream_ops {
    /* Consumes what has come, without waiting. Returns false once no more will. */
    bool (*read)(struct event_stream *stream);

    /* Asks the runtime to send the rest, and consumes it. It waits, but not for long. */
    void (*finish)(struct event_stream *stream);

    void (*free)(struct event_stream *stream);

    /* The frames of the library that writes the events start with this. */
    const char *library_prefix;
};

struct event_stream {
    const struct event_stream_ops *ops;
    int fd; /* readable when there is something to read */
    struct stream_progress progress;
};
