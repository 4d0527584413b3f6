/* Where each size class was allocated lately: a small random choice among its samples' stacks. It
 * places the bytes of a size class that a thread's buffers had, but never its probes. */
#pragma once

#include <stdint.h>

#define REMEMBERED_SITES 8

struct site_memory;

/* The caller owns the result. */
struct site_memory *site_memory_new(void);
void site_memory_free(struct site_memory *memory);

void site_memory_add(struct site_memory *memory, uint32_t size_class, uint32_t stack,
                     double weight);

/* From now on, what was added so far counts for less. */
void site_memory_age(struct site_memory *memory);

/* REMEMBERED_SITES stacks, each drawn by weight; NULL if the size class has had none. */
const uint32_t *site_memory_stacks(const struct site_memory *memory, uint32_t size_class);
