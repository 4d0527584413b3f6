/* Wherever Mono could tell a profiler of an event, it has `if (listeners) raise(arguments)`. The
 * branch runs with or without a profiler, so it is a probe point for the event. */
#pragma once

#include "arch/x86/dataflow.h"

enum mono_event {
    MONO_EVENT_GC,
    MONO_EVENT_ALLOCATION, /* its guards never run, but they mark the allocators */
    MONO_EVENT_DOMAIN_UNLOADING,
    MONO_EVENT_JIT_BEGIN,
    MONO_EVENT_JIT_DONE,
    MONO_EVENT_JIT_FAILED,
    MONO_EVENT_THROW,
    MONO_EVENT_CONTENTION,
    MONO_EVENT_ACQUIRED,
    MONO_EVENT_NOT_ACQUIRED,
    MONO_EVENT_COUNT,
};

struct guard {
    enum mono_event event;
    const struct function *function;
    const struct instruction *branch;
    uint64_t raiser;
    struct value arguments[2]; /* in terms of the registers at the branch */
};

/* MonoProfilerGCEvent, the first argument of MONO_EVENT_GC. */
enum {
    GC_START = 0,
    GC_END = 5,
    GC_BEFORE_STOP = 6,
    GC_AFTER_RESTART = 9,
    GC_KIND_COUNT = 12,
    ALL_GC_KINDS = 0xfe1, /* 0, and 5 to 11 */
};

/* Returns an array of struct guard, which the caller owns, or NULL with `error` set. */
GArray *mono_find_guards(struct program *program, GError **error);
