/* Fills the kernel's unwind cache with what the unwinder has found: see unwind_table.h. */
#pragma once

#include <allocbpf/symbolizer.h>
#include <allocbpf/unwind_table.h>

/* `steps` are from stacks_with_steps. Adds nothing of a stack that the walker cannot follow. */
void unwind_cache_add_stack(struct unwind_table *table, struct unwind_seeds seeds,
                            const GArray *steps, uint32_t stack);

uint64_t unwind_cache_new_seed(void);
