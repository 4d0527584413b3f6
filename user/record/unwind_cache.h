/* Fills the kernel's unwind cache with what the unwinder has found: see unwind_table.h. */
#pragma once

#include <allocbpf/records.h>
#include <allocbpf/symbolizer.h>
#include <allocbpf/unwind_table.h>

/* `steps` are from stacks_of_object. Adds nothing of a stack that the walker cannot follow. */
void unwind_cache_add_stack(struct unwind_table *table, struct unwind_seeds seeds,
                            const GArray *steps, uint32_t stack);

struct unwind_seeds unwind_cache_new_seeds(void);

/* Forgets the entries that a RECORD_GC or a RECORD_UNLOAD may have made wrong. */
void unwind_cache_note(volatile struct unwind_seeds *seeds, const struct record_header *record);
