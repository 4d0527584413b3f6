/* A copy of a part of memory, of which only the pages that are asked for take memory. A program's
 * assemblies have tens of megabytes of metadata, and a recording needs little of it. */
#pragma once

#include "memory.h"

struct lazy_copy;

/* `memory` must last until the copy is complete or freed. Returns NULL for a size of 0. */
struct lazy_copy *lazy_copy_new(const struct memory *memory, uint64_t address, size_t size);
void lazy_copy_free(struct lazy_copy *copy);

/* All of the copy. What has not been fetched, or could not be, is zeros. */
struct cursor lazy_copy_bytes(const struct lazy_copy *copy);

/* Fetches the `size` bytes at `place`, a cursor into the copy. Returns false if some are absent. */
bool lazy_copy_fetch(struct lazy_copy *copy, struct cursor place, size_t size);

/* Fetches the rest, and has done with the memory. Returns false if some is absent. */
bool lazy_copy_complete(struct lazy_copy *copy);

/* How many fetches have failed. What was read while this rose is not to be trusted. */
unsigned lazy_copy_failures(const struct lazy_copy *copy);
