/* What a recording can record. One bit set says which modes are on, from the command line through
 * the log to the report. Each source and each analysis says in its own folder which it serves. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef uint32_t mode_set; /* of enum mode */

enum mode_trait {
    TRAIT_PROBES = 1 << 0,   /* a process must be armed. The CPU clock needs nothing of it */
    TRAIT_RUNTIME = 1 << 1,  /* and must have a managed runtime */
    TRAIT_GC = 1 << 2,       /* its GCs are recorded too */
    TRAIT_LOSSLESS = 1 << 3, /* a lost record fails the recording */
    TRAIT_VALUE = 1 << 4,    /* its option takes a value, so the table of options has its row */
    TRAIT_ADDS = 1 << 5,     /* it adds to other modes, and alone to the default one */
    TRAIT_FOLLOWS = 1 << 6,  /* it remembers memory for as long as that lives */

    TRAITS_MANAGED = TRAIT_PROBES | TRAIT_RUNTIME,
    TRAITS_HEAP = TRAITS_MANAGED | TRAIT_GC,
};

struct mode_row {
    const char *option; /* without its dashes */
    const char *log_key;
    const char *help;
    unsigned traits;
    mode_set implies;
    const char *alias; /* another spelling of the option, or NULL */
};

/* clang-format off */
#define MODE_ROWS(ROW) \
    ROW(ALLOC, "alloc", "alloc", "sampled allocations, and GCs (the default)", TRAITS_HEAP) \
    ROW(EXACT, "exact", "exact", "every allocation, at a few microseconds each", \
        TRAITS_HEAP | TRAIT_LOSSLESS, MODE_ALLOC) \
    ROW(GC, "gc", "gc", "each GC's pauses, reason, stack and heap size; large objects (LOH)", \
        TRAITS_HEAP) \
    ROW(LIFETIME, "lifetime", "lifetime", "what each GC frees, and what stays alive. Implies --alloc", \
        TRAITS_HEAP | TRAIT_FOLLOWS, MODE_ALLOC, "unreachable") \
    ROW(SNAPSHOT, "heap-shot", "heap", "a heap snapshot now, and one more at each SIGUSR1", TRAITS_HEAP) \
    ROW(NATIVE, "native", "native", "native memory from malloc that is still held, by stack", \
        TRAITS_MANAGED | TRAIT_FOLLOWS) \
    ROW(CONTENTION, "contention", "contention", "waits for locks, by resource, thread and stack", \
        TRAITS_MANAGED) \
    ROW(TIMELINE, "timeline", "timeline", "when each thread ran, waited for a core or was blocked, and why", \
        TRAITS_HEAP) \
    ROW(JIT, "jit", "jit", "compile time by method", TRAITS_MANAGED) \
    ROW(EXCEPTIONS, "exceptions", "exceptions", "throws by type and stack", TRAITS_MANAGED) \
    ROW(CPU, "stat", "cpu", "CPU samples, with managed, native and kernel frames, of any process", \
        .alias = "cpu") \
    ROW(ASYNC, "async", "async", "logical stacks: a continuation under the methods that await it", \
        TRAITS_MANAGED | TRAIT_ADDS) \
    ROW(REQUESTS, "requests", "requests", "cost and latency by ASP.NET Core route, and time by await. " \
        "Implies --async", TRAITS_HEAP | TRAIT_ADDS, MODE_ASYNC) \
    ROW(CALLS, "calls", "calls", .traits = TRAITS_MANAGED | TRAIT_LOSSLESS | TRAIT_VALUE) \
    ROW(USDT, "usdt", "usdt", .traits = TRAIT_PROBES | TRAIT_VALUE) \
    ROW(WINDOW, "window", "windows", .traits = TRAITS_HEAP | TRAIT_VALUE, MODE_EXACT | MODE_ALLOC)
/* clang-format on */

#define AS_INDEX(name, ...) MODE_INDEX_##name,
#define AS_BIT(name, ...) MODE_##name = 1 << MODE_INDEX_##name,
#define AS_ROW(name, ...) {__VA_ARGS__},

enum {
    MODE_ROWS(AS_INDEX) MODE_COUNT
};
enum mode {
    MODE_ROWS(AS_BIT) ALL_MODES = (1 << MODE_COUNT) - 1
};

/* That of the mode 1 << `index`. */
static inline const struct mode_row *mode_row(unsigned index)
{
    static const struct mode_row rows[] = {MODE_ROWS(AS_ROW)};

    return &rows[index];
}

#undef AS_INDEX
#undef AS_BIT
#undef AS_ROW

/* That of the first of `modes`, which must not be empty. */
static inline const char *mode_option(mode_set modes)
{
    return mode_row((unsigned)__builtin_ctz(modes))->option;
}

/* Whether any of `modes` has the trait. */
static inline bool modes_have(mode_set modes, enum mode_trait trait)
{
    for (unsigned i = 0; i < MODE_COUNT; i++) {
        if (modes & 1U << i && mode_row(i)->traits & trait)
            return true;
    }
    return false;
}

static inline bool modes_sample_allocations(mode_set modes)
{
    return (modes & (MODE_ALLOC | MODE_EXACT)) == MODE_ALLOC;
}
