/* From a raw stack to the stack that is shown for an allocation: it ends at the managed method that
 * allocated, and leaves out the runtime's own frames and the C library's at the thread's root. */
#pragma once

#include "catalog.h"

#include <allocbpf/symbolizer.h>

struct alloc_stacks;

/* Both arguments must outlive the result, which the caller owns. */
struct alloc_stacks *alloc_stacks_new(struct symbolizer *symbolizer, struct catalog *catalog);
void alloc_stacks_free(struct alloc_stacks *stacks);

uint32_t alloc_stacks_intern(struct alloc_stacks *stacks, const struct stack_sample *sample);

/* The stack of bytes that have none. */
uint32_t alloc_stacks_unknown(const struct alloc_stacks *stacks);

/* Names the frames that the perf map did not list when they were first seen. The last time, those
 * that it still does not list become NAME_UNKNOWN. */
void alloc_stacks_name_late(struct alloc_stacks *stacks, bool is_last);
