/* The rows of the timeline's tables. */
#pragma once

#include <allocbpf/event.h>

static const char *const span_state_names[SPAN_THREAD_STATES] = {
    "running", "runnable", "lock", "io", "sleep", "collection", "wait"};

struct life_row {
    uint32_t pid, tid;
    const char *name;
    uint64_t ns[SPAN_THREAD_STATES], blocked_ns;
    uint64_t switches; /* the times that it got a core */
};

struct core_row {
    uint32_t cpu;
    uint64_t watched_ns, busy_ns, target_ns, idle_ns;
    double busy_percent, target_percent;
};

struct waker_row {
    uint32_t pid, tid, waker;
    const char *name, *waker_name;
    uint64_t count;
};
