/* The addresses that the runtime and its GC list for debuggers, and the regions that they lead to.
 */
#pragma once

#include "coreclr/layout.h"
#include "heap_reader.h"

/* The words of a GcDacVars. Each but the first is the address of a variable. */
enum gc_variable {
    GC_GENERATION_BYTES = 1,
    GC_GENERATIONS = 6,
    GC_CURRENT_REGION = 10,
    GC_CURRENT_END = 15,
    GC_FINALIZER_QUEUE = 18,
    GC_HEAP_COUNT = 22, /* these two only on a server */
    GC_HEAPS = 23,
    GC_INVALID_COUNT = 24,
    GC_HANDLE_MAP = 29,
    GC_HEAP_OFFSETS = 30,
    GC_GENERATION_OFFSETS = 31,
    GC_DECOMMITTED_REGIONS = 33, /* these three only with regions */
    GC_HUGE_REGIONS = 34,
    GC_FREE_REGIONS = 35,
    GC_VARIABLE_COUNT,
};

struct gc_globals {
    const struct coreclr_view *clr;
    uint64_t variables[GC_VARIABLE_COUNT];
    uint64_t thread_store, domain;
};

/* One of a server's heaps, or the only one. */
struct gc_heap {
    uint64_t current_region, current_end, finalizer_queue; /* their values */
    uint64_t generations, free_regions;                    /* their addresses */
};

/* Returns false and sets `error` to the check that failed. */
bool gc_globals_find(const struct coreclr_view *clr, struct gc_globals *globals, GError **error);

/* The struct gc_heap of each, in an array that the caller owns. */
GArray *gc_globals_heaps(const struct gc_globals *globals, struct memory_reader *reader);

/* As in struct heap_reader_ops. */
bool gc_globals_is_moving(const struct gc_globals *globals);
bool gc_globals_list_segments(const struct gc_globals *globals, GArray *segments);
uint64_t gc_globals_free_bytes(const struct gc_globals *globals);
