/* What a recording is to record. */
#pragma once

#include <allocbpf/event.h>
#include <allocbpf/records.h>
#include <allocbpf/symbolizer.h>
#include <allocbpf/usdt_spec.h>

struct usdt_probe {
    char *provider, *name;
    struct usdt_arguments arguments;
};

enum window_scope {
    SCOPE_ASYNC,
    SCOPE_THREAD,
    SCOPE_PROCESS,
};

/* Where windows come from, and what they cover. */
struct window_source {
    enum window_scope scope;
    bool is_marker;
    char *name;         /* or else a source of events in the program; NULL for none */
    char *start, *stop; /* its events' names; NULL for those that end in Start and Stop */
};

/* The EventSource of the files in user/agent/tests. */
#define TEST_WINDOWS "Allocbpf-Tests"

/* When to take snapshots of the heap. With no counter, one is taken at once. */
struct snapshot_times {
    bool has_counter;
    bool is_on_request; /* so none is taken at once */
    int64_t counter;    /* of full collections; below 0 for all */
    char *control_path; /* a file that sets the counter; may be NULL */
};

struct record_config {
    mode_set modes;
    char **calls; /* MODE_CALLS: patterns */
    struct snapshot_times snapshot_times;
    bool shows_strings;
    struct window_source windows;
    double overhead_percent;
    int cpu_hz;
    struct usdt_probe usdt;
    enum symbol_source symbols;
    uint32_t ring_bytes; /* a power of two */
    bool is_all;         /* every managed process, under one budget */
    bool is_segmented;   /* it may go on for ever: ids are used again, and ends are watched */
};

static inline unsigned config_max_targets(const struct record_config *config)
{
    return config->is_all ? MAX_TARGETS : 64;
}

/* Whether one snapshot is all that is asked for. */
static inline bool config_ends_with_a_snapshot(const struct record_config *config)
{
    return config->modes == MODE_SNAPSHOT && !config->snapshot_times.has_counter &&
           !config->snapshot_times.is_on_request;
}

/* The parts of --overhead with --requests. Polls take only allocbpf's own time: see busy_cores.h.
 */
#define SHARE_FOR_REQUEST_TRAPS 0.24
#define SHARE_LENT_TO_TRAPS 0.36 /* as far as allocation sampling has no use for it */
#define SHARE_FOR_REQUEST_POLLS 0.09
#define SHARE_FOR_THREAD_POLLS 0.08
#define SHARE_FOR_POOL_POLLS 0.03
#define ALLOCATION_SCALE_WITH_REQUESTS 0.65 /* of the 70% that sampling and bursts take without */

static inline double config_allocation_percent(const struct record_config *config)
{
    return config->modes & MODE_REQUESTS && config->overhead_percent < 100
               ? ALLOCATION_SCALE_WITH_REQUESTS * config->overhead_percent
               : config->overhead_percent;
}

/* What a log says of it. */
static inline struct event_settings config_settings(const struct record_config *config)
{
    return (struct event_settings){
        .modes = config->modes,
        .overhead_percent = config->overhead_percent,
        .cpu_hz = config->cpu_hz,
    };
}
