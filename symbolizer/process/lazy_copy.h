/* A copy of a part of memory, of which only the pages that are asked for take memory. A program's
 * assemblies have tens of megabytes of metadata, and a recording needs little of it. */
#pragma once

#include "memory.h"

struct lazy_copy {
    const struct memory *memory; /* which must last while any page is yet to be fetched */
    uint64_t address;
    size_t size;
    uint8_t *bytes; /* zeros where nothing has been fetched */
    bool *has_page;
    unsigned failures; /* of fetches. What was read while this rose is not to be trusted */
};

/* Returns false for a size of 0. */
bool lazy_copy_init(struct lazy_copy *copy, const struct memory *memory, uint64_t address,
                    size_t size);
void lazy_copy_clear(struct lazy_copy *copy);

/* Fetches the `size` bytes at `place`, a cursor into the copy. Returns false if some are absent. */
bool lazy_copy_fetch(struct lazy_copy *copy, struct cursor place, size_t size);
