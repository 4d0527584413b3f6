/* Teaches the kernel's stack walker what the unwinder has found: see lessons.h. */
#pragma once

#include <allocbpf/symbolizer.h>
#include <allocbpf/unwind_table.h>

/* `steps` are from stacks_with_steps. Teaches nothing of a stack that the walker cannot follow. */
void unwind_cache_add_stack(struct unwind_table *table, struct unwind_seeds seeds,
                            const GArray *steps, uint32_t stack);

uint64_t unwind_cache_new_seed(void);
