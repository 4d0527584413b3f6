/* Wherever Mono could tell a profiler of an event, it has `if (listeners) raise(arguments)`. The
 * branch runs with or without a profiler, so it is a probe point for the event. */
#pragma once

#include "binary/dataflow.h"

enum mono_event {
    MONO_EVENT_GC,
    MONO_EVENT_ALLOCATION, /* its guards never run, but they mark the allocators */
    MONO_EVENT_DOMAIN_UNLOADING,
    MONO_EVENT_COUNT,
};

struct guard {
    enum mono_event event;
    const struct function *function;
    const struct instruction *branch;
    uint64_t raiser;
    struct value arguments[2]; /* in terms of the registers at the branch */
};

/* Returns an array of struct guard, which the caller owns, or NULL with `error` set. */
GArray *mono_find_guards(struct program *program, GError **error);
