/* The one event type. The recorder and the log reader produce events; the log writer and the
 * analyses consume them.
 *
 * Types, methods, modules, locations, stacks and sets of labels are ids: small, counted from 1, and
 * never reused in a log. Each is defined before its first use, but for names. A name may come
 * at any time or never, and two ids may get the same one, so names bind at output. Text in an event
 * is valid only while the event is being consumed. */
#pragma once

#include <allocbpf/location.h>
#include <allocbpf/method_form.h>
#include <allocbpf/modes.h>
#include <allocbpf/probe.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define STACK_EMPTY 0
#define MAX_STACK_DEPTH 4096
#define MAX_CORES 8192

#define NAME_UNKNOWN "[unknown]"
#define NAME_TRUNCATED "[truncated]"
#define NAME_RUNTIME "[runtime]"
#define NAME_STUB "[stub]"
#define NAME_SIGNAL "[signal]"
#define NAME_KERNEL "[kernel]"
#define NAME_BEFORE_ROUTING "[before routing]" /* the route of a request that may yet get one */

enum event_trait {
    /* It is something that happened in a process, and not a name or a fact about the log. */
    EVENT_IS_ACTIVITY = 1 << 0,
    /* The recorder sorts it by time. Others need no order, or come in order for each thread. */
    EVENT_IS_SORTED = 1 << 1,

    EVENT_IS_TIMED = EVENT_IS_ACTIVITY | EVENT_IS_SORTED,
};

struct event_traits {
    mode_set mode; /* the one that it shows to be on, or 0 */
    unsigned flags;
    size_t type_at, stack_at; /* where its ids are in struct event, or 0 */
};

#define TYPE_AT(member) .type_at = offsetof(struct event, member)
#define STACK_AT(member) .stack_at = offsetof(struct event, member)
/* NOLINTNEXTLINE(bugprone-macro-parentheses): a member's name cannot be in parentheses */
#define SITE_AT(member) TYPE_AT(member.type), STACK_AT(member.stack)

/* Each kind, with its traits. Their order means nothing. */
/* clang-format off */
#define EVENT_ROWS(ROW) \
    ROW(SETTINGS, 0)    /* first in every log, and again whenever more is known */ \
    ROW(PROCESS, 0)     /* recording of a process begins, or more is known of it */ \
    ROW(HOME, 0)        /* after that, if it is in a container or a unit */ \
    ROW(PROCESS_END, 0) /* it has ended or called exec, or its recording has ended */ \
    ROW(LOADED, 0)      /* by its process, whether or not it has allocated. Each name comes once */ \
    ROW(THREAD_NAME, 0) \
    ROW(TYPE_NAME, 0) \
    ROW(METHOD_NAME, 0) \
    ROW(MODULE, 0) \
    ROW(LOCATION, 0) \
    ROW(STACK, 0) \
    ROW(LABELS, 0) \
    ROW(ID_END, 0)      /* the id may be used again. It gets no further than an id_map */ \
    ROW(ALLOC, MODE_ALLOC, EVENT_IS_TIMED, SITE_AT(alloc)) \
    ROW(WINDOW, MODE_WINDOW) /* the thread's allocations are in it, until its next such event */ \
    ROW(WINDOW_COUNT, MODE_WINDOW) \
    ROW(WINDOW_ID, MODE_WINDOW) \
    ROW(GC, MODE_GC, EVENT_IS_TIMED) \
    ROW(GC_CAUSE, MODE_GC, EVENT_IS_TIMED, STACK_AT(cause.stack)) /* of the GC that has just begun */ \
    ROW(HEAP_SIZE, MODE_GC, EVENT_IS_TIMED) /* after the GCs that have just ended */ \
    ROW(LARGE, MODE_GC, EVENT_IS_TIMED, SITE_AT(alloc)) /* on the LOH, beside any EVENT_ALLOC */ \
    ROW(OUTCOME, MODE_LIFETIME, EVENT_IS_TIMED, SITE_AT(outcome.objects)) \
    ROW(JIT, MODE_JIT, EVENT_IS_TIMED, STACK_AT(jit.stack)) \
    ROW(THROW, MODE_EXCEPTIONS, EVENT_IS_TIMED, SITE_AT(alloc)) /* objects without bytes */ \
    ROW(WAIT, MODE_CONTENTION, EVENT_IS_ACTIVITY, SITE_AT(wait)) \
    ROW(HOLDER, MODE_CONTENTION, EVENT_IS_ACTIVITY, SITE_AT(wait)) /* the thread kept others waiting */ \
    ROW(SPAN, MODE_TIMELINE, EVENT_IS_ACTIVITY, STACK_AT(span.stack)) \
    ROW(BLOCKED, 0, EVENT_IS_TIMED, STACK_AT(span.stack)) /* as sampled; spans count instead */ \
    ROW(POOL, 0, EVENT_IS_TIMED) \
    ROW(REQUEST, MODE_REQUESTS, EVENT_IS_ACTIVITY, STACK_AT(request.stack)) \
    ROW(REQUEST_TIME, MODE_REQUESTS, EVENT_IS_ACTIVITY, STACK_AT(request.stack)) \
    ROW(CALL, MODE_CALLS, EVENT_IS_ACTIVITY, STACK_AT(call.stack)) \
    ROW(WINDOW_END, 0, EVENT_IS_ACTIVITY) /* of any `window`. Its thread is as the process sees it */ \
    ROW(CPU, MODE_CPU, EVENT_IS_TIMED, STACK_AT(cpu_stack)) /* a thread ran as the clock ticked */ \
    ROW(SNAPSHOT_BEGIN, MODE_SNAPSHOT) /* up to its end come that process's objects and roots */ \
    ROW(SNAPSHOT_FIELD, MODE_SNAPSHOT) /* a `name` that references go by, within this snapshot */ \
    ROW(SNAPSHOT_OBJECT, MODE_SNAPSHOT, 0, TYPE_AT(object.type)) \
    ROW(SNAPSHOT_ROOT, MODE_SNAPSHOT) \
    ROW(SNAPSHOT_NOTE, MODE_SNAPSHOT) \
    ROW(SNAPSHOT_END, MODE_SNAPSHOT) \
    ROW(MEMORY, 0, EVENT_IS_TIMED) \
    ROW(MEMORY_LIMIT, 0, EVENT_IS_TIMED) \
    ROW(NATIVE, MODE_NATIVE, EVENT_IS_TIMED, STACK_AT(native.stack)) \
    ROW(PROGRESS, 0) /* everything up to this time has been delivered */ \
    ROW(WARNING, 0) \
    ROW(GAP, 0)      /* a warning that allocations may be missing, so that no limit can pass */ \
    ROW(DAMAGE, 0)   /* a warning from a log's reader, with the same effect */ \
    ROW(COMMAND_EXIT, 0) \
    ROW(END, 0)      /* the recording was closed */
/* clang-format on */

#define AS_KIND(name, ...) EVENT_##name,
enum event_kind {
    EVENT_ROWS(AS_KIND) EVENT_KIND_COUNT
};
#undef AS_KIND

struct event_settings {
    uint64_t wall_time_ms; /* since 1970, at the event's time */
    double overhead_percent;
    mode_set modes;
    bool is_launch, is_whole_machine, is_from_dump;
    bool is_from_mono;  /* Mono's own profiler wrote the log */
    int cpu_hz;         /* 0 if the CPU was not sampled */
    uint32_t series;    /* among merged logs, the same for segments that follow one another */
    uint64_t segment;   /* how many logs of this recording come before this one */
    uint64_t origin_ns; /* when the first of them began */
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

/* Where a process runs, as far as the host's files tell. */
enum home_label {
    HOME_CONTAINER,
    HOME_POD,
    HOME_NAMESPACE,
    HOME_UNIT,
    HOME_LABELS,
};

struct event_home {
    const char *values[HOME_LABELS]; /* "" for one that is not known */
};

static inline const char *home_label_name(enum home_label label)
{
    return (const char *[]){"container", "pod", "namespace", "unit"}[label];
}

/* A method that the runtime has compiled or run, or a type that it has loaded. An exact recording
 * lists them, so that code which allocates nothing can be told from a mistyped filter. */
struct event_loaded {
    bool is_type;
    const char *name;
};

enum id_kind {
    ID_TYPE,
    ID_METHOD,
    ID_MODULE,
    ID_LOCATION,
    ID_STACK,
    ID_LABELS,
    ID_KIND_COUNT,
};

struct any_id {
    enum id_kind kind;
    uint32_t id;
};

struct event_name {
    uint32_t id;
    const char *text;
    enum method_form form;
};

/* A stack is its innermost frame on top of a shorter stack. */
struct event_stack {
    uint32_t id, caller, method;
    uint32_t location; /* 0 if only the method is known */
};

enum label {
    LABEL_THREAD,
    LABEL_WINDOW,
    LABEL_ROUTE,
    LABEL_TRACE,
    LABEL_COUNT,
};

struct event_labels {
    uint32_t id;
    const char *values[LABEL_COUNT]; /* "" for one that the set lacks */
};

/* Objects of one type that one thread allocated at one stack since the last flush. In exact
 * mode it is usually one object. */
struct event_alloc {
    uint32_t type, stack;
    uint64_t bytes, count; /* estimates of the true figures */
    uint64_t samples;      /* the stacks that they rest on */
};

#define REPLICATES 14

/* Of an estimate: see user/event/uncertain.h. All zeros if it is exact, or its error is not known.
 */
struct event_error {
    int8_t deviations[REPLICATES];
    uint8_t fineness;      /* a deviation of 1 is 2 ^ (-fineness / 4) of the estimate */
    bool is_stack_guessed; /* the bytes are its type's, but may be another site's */
};

/* How much a window covers of the work that it hands to other threads. Logs hold these numbers. */
enum window_reach {
    REACH_NONE,
    REACH_BUT_TIMERS,
    REACH_ALL,
};

/* Only a window that allocates is told of. */
struct event_window {
    const char *id;  /* the program's own, which need not be unique */
    uint64_t number; /* counts its process's windows from 1, as they began */
    uint64_t begin_ns;
    enum window_reach reach;
};

#define MAX_LISTED_WINDOW_IDS 10000

/* That many more windows have had the id, whether or not they allocate. A process with too many ids
 * stops telling of them. */
struct event_window_id {
    const char *id;
    uint64_t count;
};

/* All of a process's windows so far. */
struct event_window_count {
    uint64_t count, last_begin_ns;
    uint64_t before; /* those that earlier segments of the recording have counted */
    bool have_mixed; /* each covers every thread, and those of two threads were open at once */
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
    OUTCOME_LOST,    /* it could not be followed any further */
    OUTCOME_CARRIED, /* it is live at the start of a segment. These replace all of its process's */
    OUTCOME_UNCHECKED, /* the recording ended before any collection looked at it */
    OUTCOME_COUNT,
};

/* What became of objects that the event's thread allocated. */
struct event_outcome {
    struct event_alloc objects;
    enum outcome outcome;
    bool was_live;
    uint8_t generation; /* of the GC */
    uint64_t age_ns;    /* OUTCOME_FREED: their mean. All are in one age class */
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

/* What the holder of a lock is doing. Logs hold these numbers. */
enum holder_activity {
    HOLDER_UNKNOWN,
    HOLDER_HANDOVER, /* the lock was released, and the thread that it woke has yet to take it */
    HOLDER_RUNNING,  /* or ready to */
    HOLDER_LOCK,
    HOLDER_IO,
    HOLDER_SLEEP,
    HOLDER_GC,
    HOLDER_WAIT,
    HOLDER_AWAIT, /* the thread that released the lock was not yet at that work */
    HOLDER_ACTIVITIES,
};

/* A thread waited for an object of that type, from the event's time on.
 * Or it held that, and others waited so long in all, within `over_ns` from the event's time. */
struct event_wait {
    uint32_t type, stack;
    uint64_t ns;
    uint64_t lock; /* tells apart a process's objects, from 1; 0 if only the type is known */
    uint64_t over_ns;
    enum holder_activity activity;
    bool is_no_monitor;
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

/* What a thread or a core did, from the event's time on. */
struct event_span {
    enum span_state state;
    uint32_t cpu; /* SPAN_RUNNING and SPAN_CORE */
    /* Of a blocked thread. The waker's id is 0 if no thread is known to be. */
    uint32_t stack, waker;
    uint64_t ns;
    uint64_t busy_ns;  /* SPAN_CORE */
    bool is_continued; /* the span before was cut, and this is more of it */
};

/* The thread pool at one moment. */
struct event_pool {
    uint32_t threads, working, queued;
    uint32_t blocked; /* of those that work */
    uint32_t cores;   /* that the process may use */
};

/* What a request is doing. Logs hold these numbers. */
enum request_part {
    PART_UNKNOWN,
    PART_RUNNING, /* or ready to, on a thread that waits for a core */
    PART_GC,
    PART_LOCK,
    PART_BLOCKED,
    PART_QUEUED, /* for a thread of the pool */
    PART_AWAITING,
    PART_COUNT,
};

/* Its labels have its route, and if it is among the slowest its trace.
 * EVENT_REQUEST: one that began at the event's time and took `ns`. It spent most of its sampled
 * time in that part, at that stack.
 * EVENT_REQUEST_TIME: an estimate of the time that a route's requests spent there. */
struct event_request {
    uint64_t ns;
    uint32_t count; /* the requests that it stands for, which may be 0; or else the samples */
    uint32_t stack; /* logical. STACK_EMPTY if the part has none, or it is not known */
    enum request_part part;
    bool is_unfinished; /* the recording ended first */
    bool
        is_guessed; /* `count` is by its chance of being seen, and not by its route's connections */
};

enum call_step {
    CALL_ENTER,
    CALL_LEAVE,
    CALL_THROWN,  /* an exception has left the method */
    CALL_CARRIED, /* it was entered in an earlier segment of the recording */
};

/* A thread's steps are in order and balanced. Their stacks have only the methods with hooks. */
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

#define MAX_SNAPSHOT_OBJECTS 200000000
#define MAX_SNAPSHOT_REFERENCES 500000000
#define MAX_SNAPSHOT_ROOTS 20000000

/* All but the first are known at its end. */
struct event_snapshot {
    uint64_t room_bytes; /* what its analysis may take here and now; 0 for any. No log has it */
    uint64_t pause_ns;
    uint64_t dead_count, dead_bytes; /* of the objects that no root leads to */
    bool is_partial;
};

/* Addresses mean something only within one snapshot, and may be made up. */
struct event_object {
    uint64_t address;
    uint64_t bytes; /* 0: these are more references of the object before */
    uint32_t type, reference_count;
    const uint64_t *references;
    const uint16_t *fields; /* for each of those an EVENT_SNAPSHOT_FIELD's id, or 0. May be NULL */
};

/* The made-up address of a snapshot's object, which is counted from 0. */
static inline uint64_t snapshot_address(uint64_t number)
{
    return (number + 1) * 8;
}

/* A usual reason for a large heap, and what a note's bytes then are. Logs hold these numbers. */
enum heap_cause {
    CAUSE_SUBSCRIBERS, /* a delegate with many targets, which are its count */
    CAUSE_DUPLICATE,   /* a string with the text of an earlier one: its size */
    CAUSE_SPARSE,      /* a collection that is mostly empty: its unused room */
    CAUSE_UNFINISHED,  /* an async method that is suspended */
    CAUSE_FINALIZER,   /* an object that waits for the finalizer thread */
    CAUSE_UNLOADING,   /* the loader of assemblies that have been told to unload */
    CAUSE_PINNED,      /* the gap before it, which a GC cannot close */
    CAUSE_COUNT,
};

struct event_note {
    uint64_t address; /* of its object */
    enum heap_cause cause;
    uint32_t count;
    uint64_t bytes;
    /* Unless it is NULL, the note is of all the duplicates with this text. No log has such notes.
     */
    const char *text;
};

/* Where a process's resident memory is, and then how its GC uses its part. */
enum memory_part {
    MEMORY_MANAGED,
    MEMORY_CODE,
    MEMORY_LOADER,
    MEMORY_NATIVE,
    MEMORY_STACKS,
    MEMORY_FILES,
    RESIDENT_PARTS,

    MEMORY_GEN0 = RESIDENT_PARTS,
    MEMORY_GEN1,
    MEMORY_GEN2,
    MEMORY_LOH,
    MEMORY_POH,
    MEMORY_FRAGMENTED, /* within those five */
    MEMORY_PARTS,
};

struct event_memory {
    uint32_t pages[MEMORY_PARTS]; /* of MEMORY_PAGE_BYTES, rounded up */
};

#define MEMORY_PAGE_BYTES 4096

static inline uint64_t memory_resident_bytes(const struct event_memory *memory)
{
    uint64_t pages = 0;

    for (int part = 0; part < RESIDENT_PARTS; part++)
        pages += memory->pages[part];
    return pages * MEMORY_PAGE_BYTES;
}

static inline uint32_t memory_pages_of(uint64_t bytes)
{
    uint64_t pages = bytes / MEMORY_PAGE_BYTES + (bytes % MEMORY_PAGE_BYTES > 0);

    return pages < UINT32_MAX ? (uint32_t)pages : UINT32_MAX;
}

/* A change in the native memory that was allocated at that stack, and is still held. */
struct event_native {
    uint32_t stack;
    /* Each is modulo 2^64. The last counts the blocks that stand for others too. */
    uint64_t bytes, count, samples;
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
    uint64_t intervals;  /* those in which allocations were sampled */
    uint64_t armed_ns;   /* their length */
    uint64_t watched_ns; /* the time that they were drawn from */
};

struct event {
    enum event_kind kind;
    uint32_t pid, tid;
    uint64_t time_ns; /* CLOCK_MONOTONIC; 0 in what defines an id */
    union {
        struct event_settings settings;
        struct event_process process;
        struct event_home home;
        const char *crash; /* EVENT_PROCESS_END: what became of it, or NULL. No log has it */
        struct event_loaded loaded;
        struct any_id ended;
        struct event_name name;
        struct event_module module;
        struct event_location location;
        struct event_stack stack;
        struct event_labels label_set;
        struct {
            struct event_alloc alloc;
            struct event_error error; /* of an EVENT_ALLOC */
        };
        struct event_window window;
        struct event_window_count windows;
        struct event_window_id window_id;
        struct event_gc gc;
        struct event_gc_cause cause;
        uint64_t heap_bytes;
        struct event_outcome outcome;
        struct event_jit jit;
        struct event_object object;
        struct event_root root;
        struct event_note note;
        struct event_snapshot snapshot;
        struct event_memory memory;
        struct {
            uint64_t limit_bytes; /* of its cgroups, from now on; 0 for none */
            uint64_t used_bytes;  /* of that limit, by all who share it. No log has it */
        };
        struct event_native native;
        struct event_wait wait;
        struct event_span span;
        struct event_pool pool;
        struct event_request request;
        struct event_call call;
        uint32_t cpu_stack;
        struct event_progress progress;
        const char *warning;
        int command_exit; /* 128 + N after signal N */
    };
    uint32_t labels; /* of an activity; 0 for none */
};
_Static_assert(sizeof(struct event) <= 80, "GCC zeroes a larger one slowly, for each allocation");

/* A thread's id is unique only within its process. */
static inline uint64_t event_thread(const struct event *event)
{
    return (uint64_t)event->pid << 32 | event->tid;
}

#define AS_TRAITS(name, ...) {__VA_ARGS__},
static inline const struct event_traits *event_traits(enum event_kind kind)
{
    static const struct event_traits rows[] = {EVENT_ROWS(AS_TRAITS)};

    return &rows[kind];
}
#undef AS_TRAITS
#undef TYPE_AT
#undef STACK_AT
#undef SITE_AT

static inline bool event_is_activity(const struct event *event)
{
    return event_traits(event->kind)->flags & EVENT_IS_ACTIVITY;
}

/* Exact allocations are too many to keep, and each thread's come in order. */
static inline bool event_needs_sorting(const struct event *event, mode_set modes)
{
    return event_traits(event->kind)->flags & EVENT_IS_SORTED &&
           !(event->kind == EVENT_ALLOC && modes & MODE_EXACT);
}

/* The ids that an event refers to. Either may be 0, for none. */
struct event_site {
    uint32_t type, stack;
};

static inline struct event_site event_site(const struct event *event)
{
    const struct event_traits *traits = event_traits(event->kind);
    struct event_site site = {0};

    if (traits->type_at)
        memcpy(&site.type, (const char *)event + traits->type_at, sizeof(site.type));
    if (traits->stack_at)
        memcpy(&site.stack, (const char *)event + traits->stack_at, sizeof(site.stack));
    return site;
}

/* Sets those of the two that its kind has. */
static inline void event_set_site(struct event *event, struct event_site site)
{
    const struct event_traits *traits = event_traits(event->kind);

    if (traits->type_at)
        memcpy((char *)event + traits->type_at, &site.type, sizeof(site.type));
    if (traits->stack_at)
        memcpy((char *)event + traits->stack_at, &site.stack, sizeof(site.stack));
}

/* Its kind is ID_KIND_COUNT if the event defines none. */
static inline struct any_id event_defined_id(const struct event *event)
{
    switch (event->kind) {
    case EVENT_TYPE_NAME:
        return (struct any_id){ID_TYPE, event->name.id};
    case EVENT_METHOD_NAME:
        return (struct any_id){ID_METHOD, event->name.id};
    case EVENT_MODULE:
        return (struct any_id){ID_MODULE, event->module.id};
    case EVENT_LOCATION:
        return (struct any_id){ID_LOCATION, event->location.id};
    case EVENT_STACK:
        return (struct any_id){ID_STACK, event->stack.id};
    case EVENT_LABELS:
        return (struct any_id){ID_LABELS, event->label_set.id};
    default:
        return (struct any_id){ID_KIND_COUNT};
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
