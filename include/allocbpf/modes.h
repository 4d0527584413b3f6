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

    TRAITS_MANAGED = TRAIT_PROBES | TRAIT_RUNTIME,
    TRAITS_HEAP = TRAITS_MANAGED | TRAIT_GC,
};

struct mode_row {
    const char *option; /* without its dashes */
    const char *log_key;
    unsigned traits;
    const char *help;
    mode_set implies;
    const char *alias; /* another spelling of the option, or NULL */
};

/* clang-format off */
#define MODE_ROWS(ROW) \
    ROW(ALLOC, "alloc", "alloc", TRAITS_HEAP, "sampled allocations, and GCs (the default)") \
    ROW(EXACT, "exact", "exact", TRAITS_HEAP | TRAIT_LOSSLESS, \
        "every allocation, at a few microseconds each", MODE_ALLOC) \
    ROW(GC, "gc", "gc", TRAITS_HEAP, \
        "each GC's pauses, reason, stack and heap size; large objects (LOH)") \
    ROW(LIFETIME, "lifetime", "lifetime", TRAITS_HEAP, \
        "what each GC frees, and what stays alive. Implies --alloc", MODE_ALLOC, "unreachable") \
    ROW(SNAPSHOT, "heap-shot", "heap", TRAITS_HEAP, \
        "a heap snapshot now, and one more at each SIGUSR1") \
    ROW(CONTENTION, "contention", "contention", TRAITS_MANAGED, "waits for locks, by resource, thread and stack") \
    ROW(TIMELINE, "timeline", "timeline", TRAITS_HEAP, \
        "when each thread ran, waited for a core or was blocked, and why") \
    ROW(JIT, "jit", "jit", TRAITS_MANAGED, "compile time by method") \
    ROW(EXCEPTIONS, "exceptions", "exceptions", TRAITS_MANAGED, "throws by type and stack") \
    ROW(CPU, "stat", "cpu", 0, \
        "CPU samples, with managed, native and kernel frames, of any process", 0, "cpu") \
    ROW(CALLS, "calls", "calls", TRAITS_MANAGED | TRAIT_LOSSLESS | TRAIT_VALUE) \
    ROW(USDT, "usdt", "usdt", TRAIT_PROBES | TRAIT_VALUE) \
    ROW(WINDOW, "window", "windows", TRAITS_HEAP | TRAIT_VALUE, .implies = MODE_EXACT | MODE_ALLOC)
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
