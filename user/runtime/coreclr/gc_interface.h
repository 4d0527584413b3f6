/* What the runtime and its collector promise each other. They can be built apart, so this holds
 * from one version to the next. */
#pragma once

#include <stdint.h>

/* Slots in the vtable of IGCHeap. */
enum heap_slot {
    HEAP_TOTAL_ALLOCATED_BYTES = 27,
    HEAP_MAX_GENERATION = 29,
    HEAP_CONDEMNED_GENERATION = 37,
    HEAP_SET_IN_PROGRESS = 45,
    HEAP_ALLOC = 53,
    HEAP_STRESS = 72,
};

/* The start of a thread's gc_alloc_context. */
struct alloc_context {
    uint64_t next, limit;
    uint64_t small_bytes; /* of all its buffers, up to the limit */
    uint64_t large_bytes;
};
