/* A snapshot of SGen's heap, read while a major collection waits between marking and sweeping. */
#pragma once

#include "mono/layout.h"
#include "runtime.h"

/* Globals, by their addresses in the process. */
struct sgen_tables {
    uint64_t block_iterator; /* a pointer to a function, which is set as the runtime starts */
    uint64_t large_objects, complex_descriptors, roots;
    bool are_large_linked; /* else in an array list */
};

/* Returns false and sets `error` to the check that failed. */
bool sgen_find_tables(struct program *program, uint64_t bias, struct sgen_tables *tables,
                      GError **error);

/* As runtime_ops.walk_heap. */
bool sgen_walk(const struct mono_view *mono, const struct sgen_tables *tables,
               const struct heap_moment *moment, const struct heap_sink *sink);
