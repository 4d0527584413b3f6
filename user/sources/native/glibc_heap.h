/* What glibc's allocator says of itself, read while it runs. */
#pragma once

#include "process/process.h"

struct glibc_heap;

/* The arguments must outlive the result, which the caller owns. */
struct glibc_heap *glibc_heap_new(struct process *process, const struct module *libc);
void glibc_heap_free(struct glibc_heap *heap);

bool glibc_heap_is_found(const struct glibc_heap *heap);

/* The bytes of all blocks that are in use, but for those with a mapping of their own. Returns false
 * if its arenas were not found, or kept changing. */
bool glibc_heap_used_bytes(const struct glibc_heap *heap, uint64_t *bytes);

/* Whether a block of that size is in use at that address. It may be a later one than was meant. */
bool glibc_heap_has_block(const struct glibc_heap *heap, uint64_t address, uint64_t bytes,
                          bool is_mapped);
