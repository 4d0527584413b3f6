/* What a recording is to record. */
#pragma once

#include <allocbpf/event.h>
#include <allocbpf/records.h>
#include <allocbpf/symbolizer.h>

struct usdt_probe {
    char *provider, *name;
    struct usdt_arguments arguments;
};

/* Where windows come from. */
struct window_source {
    bool is_marker;
    char *name;         /* or else a source of events in the program; NULL for none */
    char *start, *stop; /* its events' names; NULL for those that end in Start and Stop */
};

/* When to take snapshots of the heap. With no counter, one is taken at once. */
struct shot_times {
    bool has_counter;
    int64_t counter;    /* of full collections; below 0 for all */
    char *control_path; /* a file that sets the counter; may be NULL */
};

struct modes {
    bool alloc; /* and collections */
    bool is_exact;
    bool lifetimes;  /* needs `alloc` */
    bool gc_details; /* and collections */
    bool jit, throws;
    bool contention;
    char **calls;  /* patterns, or NULL. It needs a launch */
    bool timeline; /* and collections */
    bool shots;    /* and collections */
    struct shot_times shot_times;
    struct window_source windows; /* needs `is_exact` */
    double overhead_percent;
    int cpu_hz;             /* 0: none */
    struct usdt_probe usdt; /* none without a name */
    enum symbol_source symbols;
    uint32_t ring_bytes; /* a power of two */
};

static inline bool modes_have_collections(const struct modes *modes)
{
    return modes->alloc || modes->gc_details || modes->shots || modes->timeline;
}

/* Whether only a process with a managed runtime can be recorded. */
static inline bool modes_need_runtime(const struct modes *modes)
{
    return modes_have_collections(modes) || modes->jit || modes->throws || modes->contention ||
           modes->calls;
}

/* Whether a process must be armed to be recorded. The CPU clock needs nothing of it. */
static inline bool modes_use_probes(const struct modes *modes)
{
    return modes_need_runtime(modes) || modes->usdt.name;
}

static inline bool modes_have_windows(const struct modes *modes)
{
    return modes->windows.is_marker || modes->windows.name;
}

/* Whether one snapshot is all that is asked for. */
static inline bool modes_end_with_a_shot(const struct modes *modes)
{
    struct modes others = *modes;

    others.shots = false;
    return modes->shots && !modes->shot_times.has_counter && !modes_use_probes(&others) &&
           !modes->cpu_hz;
}

static inline bool modes_only_sample_allocations(const struct modes *modes)
{
    struct modes others = *modes;

    others.alloc = false;
    return modes->alloc && !modes->is_exact && !modes->lifetimes && !modes_use_probes(&others) &&
           !modes->cpu_hz;
}

/* What a log says of them. */
static inline struct event_settings modes_settings(const struct modes *modes)
{
    return (struct event_settings){
        .overhead_percent = modes->overhead_percent,
        .lacks_alloc = !modes->alloc,
        .is_exact = modes->is_exact,
        .has_windows = modes_have_windows(modes),
        .has_usdt = modes->usdt.name != NULL,
        .has_gc_details = modes->gc_details,
        .has_lifetimes = modes->lifetimes,
        .has_shots = modes->shots,
        .has_contention = modes->contention,
        .has_calls = modes->calls != NULL,
        .has_timeline = modes->timeline,
        .has_jit = modes->jit,
        .has_throws = modes->throws,
        .cpu_hz = modes->cpu_hz,
    };
}
