/* Teaches the kernel's stack walker what the unwinder has found: see lessons.h. */
#pragma once

#include <allocbpf/lessons.h>
#include <allocbpf/symbolizer.h>

/* `steps` are from stacks_with_steps. Teaches nothing of a stack that the walker cannot follow. */
void teach_stack(struct lesson_table *table, struct lesson_seeds seeds, const GArray *steps,
                 uint32_t stack);

uint64_t teacher_new_seed(void);
