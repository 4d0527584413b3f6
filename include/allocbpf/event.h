/* The one event type. The recorder and the log reader produce events; the log writer and the
 * analyses consume them.
 *
 * Types, methods and stacks are ids: dense, counted from 1, and never reused. A stack is defined
 * before its first use. A name may come at any time or never, and two ids may get the same one,
 * so names bind at output. Text in an event is valid only while the event is being consumed. */
#pragma once

#include <allocbpf/method_form.h>
#include <allocbpf/probe.h>
#include <stdbool.h>
#include <stdint.h>

#define STACK_EMPTY 0
#define MAX_STACK_DEPTH 4096

#define NAME_UNKNOWN "[unknown]"
#define NAME_TRUNCATED "[truncated]"
#define NAME_RUNTIME "[runtime]"
#define NAME_STUB "[stub]"
#define NAME_SIGNAL "[signal]"
#define NAME_KERNEL "[kernel]"

enum event_kind {
    EVENT_SETTINGS, /* first in every log, and again whenever more is known */
    EVENT_PROCESS,  /* recording of a process begins, or more is known of it */
    EVENT_THREAD_NAME,
    EVENT_TYPE_NAME,
    EVENT_METHOD_NAME,
    EVENT_STACK,
    EVENT_ALLOC,
    EVENT_WINDOW, /* the thread's allocations are in this window, until its next such event */
    EVENT_WINDOW_COUNT,
    EVENT_GC,
    EVENT_CPU,      /* a thread was running at `cpu_stack` when the clock ticked */
    EVENT_PROGRESS, /* everything up to this time has been delivered */
    EVENT_WARNING,
    EVENT_GAP, /* a warning that allocations may be missing, so that no limit can pass */
    EVENT_COMMAND_EXIT,
    EVENT_END, /* the recording was closed */
};

struct event_settings {
    uint64_t wall_time_ms; /* since 1970, at the event's time */
    double overhead_percent;
    bool is_launch;
    bool lacks_alloc; /* the runtime's allocations and collections were not recorded */
    bool is_exact;    /* every one of them was */
    bool has_windows; /* but only those inside a window were kept */
    bool has_usdt, is_whole_machine;
    bool has_gc;        /* collections were recorded, even if `lacks_alloc` */
    bool is_from_mono;  /* Mono's own profiler wrote the log */
    int cpu_hz;         /* 0 if the CPU was not sampled */
    uint64_t piece;     /* how many logs of this recording come before this one */
    uint64_t origin_ns; /* when the first of them began */
    uint32_t series;    /* among merged logs, the same for pieces that follow one another */
};

struct event_process {
    const char *name;
    const char *runtime; /* "" if it has none */
};

struct event_name {
    uint32_t id;
    const char *text;
    enum method_form form;
};

/* A stack is its innermost method on top of a shorter stack. */
struct event_stack {
    uint32_t id, caller, method;
};

/* Objects of one type that one thread allocated at one stack since the last flush. In exact
 * mode it is usually one object. */
struct event_alloc {
    uint32_t type, stack;
    uint64_t bytes, count; /* estimates of the true figures */
    uint64_t samples;      /* the stacks that they rest on */
};

/* Only a window that allocates is told of. */
struct event_window {
    const char *id;  /* the program's own, which need not be unique */
    uint64_t number; /* counts its process's windows from 1, as they began */
    uint64_t begin_ns;
};

/* All of a process's windows so far. */
struct event_window_count {
    uint64_t count, last_begin_ns;
    uint64_t before; /* those that earlier pieces of the recording have counted */
};

struct event_gc {
    enum gc_step step;
    uint32_t generation;
};

/* Each figure is the growth since the last such event. */
struct event_progress {
    uint64_t lost;       /* records that did not fit into the ring */
    uint64_t slots;      /* time slots in which allocations were sampled */
    uint64_t armed_ns;   /* their length */
    uint64_t watched_ns; /* the time that they were drawn from */
};

struct event {
    enum event_kind kind;
    uint32_t pid, tid;
    uint64_t time_ns; /* CLOCK_MONOTONIC; 0 in names and stacks */
    union {
        struct event_settings settings;
        struct event_process process;
        struct event_name name;
        struct event_stack stack;
        struct event_alloc alloc;
        struct event_window window;
        struct event_window_count windows;
        struct event_gc gc;
        uint32_t cpu_stack;
        struct event_progress progress;
        const char *warning;
        int command_exit; /* 128 + N after signal N */
    };
};

/* A thread's id is unique only within its process. */
static inline uint64_t event_thread(const struct event *event)
{
    return (uint64_t)event->pid << 32 | event->tid;
}

struct event_sink {
    void (*consume)(void *consumer, const struct event *event);
    void *consumer;
};

static inline void event_emit(struct event_sink sink, const struct event *event)
{
    sink.consume(sink.consumer, event);
}
