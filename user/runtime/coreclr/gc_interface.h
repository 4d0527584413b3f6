/* What the runtime and its GC promise each other. They can be built apart, so this holds
 * from one version to the next. */
#pragma once

#include <stdint.h>

#define MAX_GENERATION 2
#define LARGE_OBJECT_BYTES 85000   /* or more, if the program says so */
#define SCAN_CONTEXT_IS_MARKING 24 /* a byte in a ScanContext */

/* Slots in the vtable of IGCHeap. */
enum heap_slot {
    HEAP_LATENCY_MODE = 14,
    HEAP_WHICH_GENERATION = 22,
    HEAP_TOTAL_ALLOCATED_BYTES = 27,
    HEAP_COLLECT = 28,
    HEAP_MAX_GENERATION = 29,
    HEAP_CONDEMNED_GENERATION = 37,
    HEAP_FIX_ALLOC_CONTEXT = 43,
    HEAP_SET_IN_PROGRESS = 45,
    HEAP_ALLOC = 53,
    HEAP_PUBLISH_OBJECT = 54,
    HEAP_STRESS = 72,
    HEAP_TOTAL_PAUSE_DURATION = 79,
    HEAP_SLOT_COUNT, /* that are used */
};

/* The start of a thread's gc_alloc_context. */
struct alloc_context {
    uint64_t next, limit;
    uint64_t small_bytes; /* of all its buffers, up to the limit */
    uint64_t large_bytes;
};
