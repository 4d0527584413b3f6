/* Stacks and objects in the mprof format. It has a record for each thing that happened, so the
 * report's sums are spread evenly over as many as they count. */
#pragma once

#include "mprof_file.h"
#include "report.h"

/* An event's first byte has a code, and five bits of data. */
enum {
    MPROF_ENTER = 1,
    MPROF_EXIT = 3,
    MPROF_ALLOCATION = 4,
    MPROF_JIT = 5,
    MPROF_OF_CLASS = 6,
    MPROF_OTHER = 7
};
#define MPROF_DATA_BITS 5
#define MPROF_DATA_MASK 31
#define MPROF_ENDS 16

/* The decoder would take a stack that was set for calls that were made. */
enum {
    MPROF_CALL_THREAD = 1,
    MPROF_STACK_THREAD,
    MPROF_RUNTIME_THREAD
};

/* The share of `sum` that falls to the one at `index` among `count`. */
static inline uint64_t mprof_share(uint64_t sum, uint64_t count, uint64_t index)
{
    return sum / count + (index < sum % count);
}

/* Makes that the thread's stack, and returns its innermost method. */
uint32_t mprof_put_stack(struct mprof_file *file, const struct report *report, uint32_t stack);

/* Allocations, and what became of them. */
void mprof_put_objects(struct mprof_file *file, const struct report *report);

/* The power of ten by which their figures must be divided to fit. */
uint64_t mprof_divisor(const struct report *report);
