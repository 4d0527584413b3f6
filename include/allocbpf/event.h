/* The one event type. The recorder and the log reader produce events; the log writer and the
 * analyses consume them.
 *
 * Types, methods and stacks are ids: small, counted from 1, and never reused. A stack is defined
 * before its first use. A name may come at any time or never, and two ids may get the same one,
 * so names bind at output. Text in an event is valid only while the event is being consumed. */
#pragma once

#include <allocbpf/method_form.h>
#include <allocbpf/modes.h>
#include <allocbpf/probe.h>
#include <stdbool.h>
#include <stdint.h>

#define STACK_EMPTY 0
#define MAX_STACK_DEPTH 4096
#define MAX_CORES 8192

#define NAME_UNKNOWN "[unknown]"
#define NAME_TRUNCATED "[truncated]"
#define NAME_RUNTIME "[runtime]"
#define NAME_STUB "[stub]"
#define NAME_SIGNAL "[signal]"
#define NAME_KERNEL "[kernel]"

enum event_kind {
    EVENT_SETTINGS,    /* first in every log, and again whenever more is known */
    EVENT_PROCESS,     /* recording of a process begins, or more is known of it */
    EVENT_PROCESS_END, /* it has ended or called exec, or its recording has ended */
    EVENT_LOADED,      /* by its process, whether or not it has allocated. Each name comes once */
    EVENT_THREAD_NAME,
    EVENT_TYPE_NAME,
    EVENT_METHOD_NAME,
    EVENT_STACK,
    EVENT_ALLOC,
    EVENT_WINDOW, /* the thread's allocations are in this window, until its next such event */
    EVENT_WINDOW_COUNT,
    EVENT_GC,
    EVENT_GC_CAUSE,  /* of the collection that has just begun */
    EVENT_HEAP_SIZE, /* after those that have just ended */
    EVENT_LARGE,     /* an `alloc` among the large objects, beside any EVENT_ALLOC for it */
    EVENT_OUTCOME,
    EVENT_JIT,
    EVENT_THROW, /* an `alloc` that has no bytes */
    EVENT_WAIT,  /* for a lock, from the event's time on */
    EVENT_SPAN,  /* what a thread or a core did from the event's time on */
    EVENT_CALL,
    EVENT_WINDOW_END, /* of any `window`, for the timeline. Its thread is as the process sees it */
    EVENT_CPU,        /* a thread was running at `cpu_stack` when the clock ticked */
    EVENT_SNAPSHOT_BEGIN, /* a snapshot of the heap: up to its end, that process's objects and roots
                           */
    EVENT_SNAPSHOT_OBJECT,
    EVENT_SNAPSHOT_ROOT,
    EVENT_SNAPSHOT_END,
    EVENT_PROGRESS, /* everything up to this time has been delivered */
    EVENT_WARNING,
    EVENT_GAP,    /* a warning that allocations may be missing, so that no limit can pass */
    EVENT_DAMAGE, /* a warning from a log's reader, with the same effect */
    EVENT_COMMAND_EXIT,
    EVENT_END, /* the recording was closed */
};

struct event_settings {
    uint64_t wall_time_ms; /* since 1970, at the event's time */
    double overhead_percent;
    mode_set modes;
    bool is_launch, is_whole_machine;
    bool is_from_mono;  /* Mono's own profiler wrote the log */
    int cpu_hz;         /* 0 if the CPU was not sampled */
    uint64_t segment;   /* how many logs of this recording come before this one */
    uint64_t origin_ns; /* when the first of them began */
    uint32_t series;    /* among merged logs, the same for segments that follow one another */
};

/* Tells apart the processes that had one PID. All zeros if it is not known. */
struct process_identity {
    uint64_t start_ticks; /* since the machine started */
    uint32_t program;     /* changes with each exec. It means nothing in another recording */
};

/* Any other event with this PID is of the process that was the last to begin by that time. */
struct event_process {
    const char *name;
    const char *runtime; /* "" if it has none */
    struct process_identity identity;
    uint64_t age_ns;      /* how long earlier segments have recorded it */
    bool is_only_sampled; /* the CPU clock has caught it, which says nothing of probes */
};

/* A method that the runtime has compiled or run, or a type that it has loaded. An exact recording
 * lists them, so that code which allocates nothing can be told from a mistyped filter. */
struct event_loaded {
    bool is_type;
    const char *name;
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
    uint64_t before; /* those that earlier segments of the recording have counted */
};

struct event_gc {
    enum gc_step step;
    uint32_t generation;
};

struct event_gc_cause {
    uint32_t generation, stack;
    const char *reason; /* "" if it is not known */
};

/* An object is live from the first collection that finds it reachable. Before that, nobody knows
 * whether it is garbage. Logs hold these numbers. */
enum outcome {
    OUTCOME_SURVIVED, /* that collection */
    OUTCOME_FREED,
    OUTCOME_LOST,     /* it could not be followed any further */
    OUTCOME_CARRIED,  /* it is live at the start of a segment. These replace all of its process's */
    OUTCOME_UNJUDGED, /* the recording ended before any collection looked at it */
    OUTCOME_COUNT,
};

/* What became of objects that the event's thread allocated. */
struct event_outcome {
    struct event_alloc objects;
    enum outcome outcome;
    bool was_live;
    uint32_t generation; /* of the collection */
    uint64_t age_ns;     /* OUTCOME_FREED: their mean. All are in one age class */
};

#define AGE_CLASSES 8
#define YOUNGEST_AGE_NS 1000000 /* each class ends at ten times the age of the one before */

static inline unsigned age_class_of(uint64_t age_ns)
{
    unsigned class = 0;

    for (age_ns /= YOUNGEST_AGE_NS; age_ns && class + 1 < AGE_CLASSES; age_ns /= 10)
        class ++;
    return class;
}

struct event_jit {
    uint32_t stack; /* the method alone */
    uint64_t ns;    /* without other methods that were compiled meanwhile; 0 if it is not known */
};

struct event_wait {
    uint32_t type, stack; /* the type is the lock's */
    uint64_t ns;
    uint64_t lock; /* tells apart a process's monitors, from 1; 0 for any other lock */
};

/* Logs hold these numbers. */
enum span_state {
    SPAN_RUNNING,
    SPAN_RUNNABLE,
    SPAN_LOCK, /* from here on a thread is blocked */
    SPAN_IO,
    SPAN_SLEEP,
    SPAN_COLLECTION,
    SPAN_WAIT, /* for an event, a condition, work, or anything else */
    SPAN_THREAD_STATES,
    SPAN_CORE = SPAN_THREAD_STATES, /* it is no thread's and no process's */
};

struct event_span {
    enum span_state state;
    uint32_t cpu; /* SPAN_RUNNING and SPAN_CORE */
    uint32_t stack,
        waker; /* of a blocked thread. The waker's id is 0 if no thread is known to be */
    uint64_t ns;
    uint64_t busy_ns;  /* SPAN_CORE */
    bool is_continued; /* the span before was cut, and this is more of it */
};

enum call_step {
    CALL_ENTER,
    CALL_LEAVE,
    CALL_THROWN,  /* an exception has left the method */
    CALL_CARRIED, /* it was entered in an earlier segment of the recording */
};

/* A thread's steps are in order and balanced. Their stacks have only the methods that have hooks.
 */
struct event_call {
    enum call_step step;
    uint32_t stack, caller; /* with the method, and without it */
    /* Parts of the time since the thread's last step: the probes' own, and that off the CPU. */
    uint64_t cost_ns, off_ns;
};

static inline bool call_is_entry(const struct event_call *call)
{
    return call->step == CALL_ENTER || call->step == CALL_CARRIED;
}

static inline uint32_t call_stack_after(const struct event_call *call)
{
    return call_is_entry(call) ? call->stack : call->caller;
}

/* Addresses mean something only within one snapshot, and may be made up. */
struct event_object {
    uint64_t address;
    uint64_t bytes; /* 0: these are more references of the object before */
    uint32_t type, reference_count;
    const uint64_t *references;
};

/* A path begins at the first kind of root that leads to its object. */
enum root_kind {
    ROOT_STATIC,
    ROOT_RUNTIME, /* a handle, or one of the runtime's own tables */
    ROOT_PASSING, /* a stack or a queue. It counts only if no other root leads to the object */
    ROOT_KIND_COUNT,
};

struct event_root {
    uint64_t address; /* of its object */
    enum root_kind kind;
    const char *name;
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
        struct event_loaded loaded;
        struct event_name name;
        struct event_stack stack;
        struct event_alloc alloc;
        struct event_window window;
        struct event_window_count windows;
        struct event_gc gc;
        struct event_gc_cause cause;
        uint64_t heap_bytes;
        struct event_outcome outcome;
        struct event_jit jit;
        struct event_object object;
        struct event_root root;
        bool is_partial; /* EVENT_SNAPSHOT_END */
        struct event_wait wait;
        struct event_span span;
        struct event_call call;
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

/* Whether it is something that happened in a process, and not a name or a fact about the log. */
static inline bool event_is_activity(const struct event *event)
{
    return event->kind == EVENT_ALLOC || (event->kind >= EVENT_GC && event->kind <= EVENT_CPU);
}

/* The ids that an event refers to. Either may be 0, for none. */
struct event_site {
    uint32_t type, stack;
};

static inline struct event_site event_site(const struct event *event)
{
    switch (event->kind) {
    case EVENT_ALLOC:
    case EVENT_LARGE:
    case EVENT_THROW:
        return (struct event_site){event->alloc.type, event->alloc.stack};
    case EVENT_OUTCOME:
        return (struct event_site){event->outcome.objects.type, event->outcome.objects.stack};
    case EVENT_WAIT:
        return (struct event_site){event->wait.type, event->wait.stack};
    case EVENT_SPAN:
        return (struct event_site){0, event->span.stack};
    case EVENT_CALL:
        return (struct event_site){0, event->call.stack};
    case EVENT_SNAPSHOT_OBJECT:
        return (struct event_site){event->object.type, STACK_EMPTY};
    case EVENT_GC_CAUSE:
        return (struct event_site){0, event->cause.stack};
    case EVENT_JIT:
        return (struct event_site){0, event->jit.stack};
    default:
        return (struct event_site){0, event->kind == EVENT_CPU ? event->cpu_stack : STACK_EMPTY};
    }
}

/* For the kinds from EVENT_GC_CAUSE to EVENT_WAIT that have one. */
static inline void event_set_site(struct event *event, struct event_site site)
{
    struct event_alloc *objects =
        event->kind == EVENT_OUTCOME ? &event->outcome.objects : &event->alloc;

    if (event->kind == EVENT_GC_CAUSE) {
        event->cause.stack = site.stack;
    } else if (event->kind == EVENT_JIT) {
        event->jit.stack = site.stack;
    } else if (event->kind == EVENT_WAIT) {
        event->wait.type = site.type;
        event->wait.stack = site.stack;
    } else {
        objects->type = site.type;
        objects->stack = site.stack;
    }
}

struct event_sink {
    void (*consume)(void *consumer, const struct event *event);
    void *consumer;
};

static inline void event_emit(struct event_sink sink, const struct event *event)
{
    sink.consume(sink.consumer, event);
}
