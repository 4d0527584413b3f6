/* Wherever Mono could tell a profiler of an event, it has `if (listeners) raise(arguments)`. The
 * branch runs with or without a profiler, so it is a probe point for the event. */
#pragma once

#include "mono/finders.h"
#include "x86/probing.h"

struct guard {
    const struct function *function;
    const struct instruction *branch;
    uint64_t raiser;
    struct value arguments[2]; /* in terms of the registers at the branch */
};

/* MonoProfilerGCEvent, the first argument of gc_event. */
enum {
    GC_START = 0,
    GC_END = 5,
    GC_BEFORE_STOP = 6,
    GC_AFTER_RESTART = 9,
    GC_KIND_COUNT = 12,
    ALL_GC_KINDS = 0xfe1, /* 0, and 5 to 11 */
};

/* Each struct guard of the event of mono_profiler_set_EVENT_callback. The caller owns the array. */
GArray *mono_guards_of(const struct runtime_code *code, const char *event);

/* The first of them in `function`, or with NULL in any. NULL if there is none. */
const struct guard *mono_first_guard(const GArray *guards, const struct function *function);

/* Adds `point` on `guard`, with the event's first argument as its subject. `guard` may be NULL:
 * then the error says that the place where the runtime does `what` was not found. */
bool mono_add_guard_probe(const struct runtime_code *code, const struct guard *guard,
                          struct probe_point point, const char *what, GError **error);
