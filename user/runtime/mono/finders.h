/* What is found in Mono's machine code. Each CPU's folder implements this. Those that take an
 * `error` return false or NULL, and set it to the check that failed. */
#pragma once

#include "byte_counters.h"

#define MAX_SMALL_OBJECT_BYTES 8000

/* Globals, by their addresses in the file. */
struct sgen_tables {
    uint64_t block_iterator; /* a pointer to a function, which is set as the runtime starts */
    uint64_t large_objects, complex_descriptors, roots;
    uint64_t nursery, free_fragments, is_world_stopped;
    uint64_t finalizer_queues[2];
    bool are_large_linked; /* else in an array list */
};

/* The functions that may tell a profiler of an event, in an array that the caller owns. */
GPtrArray *mono_select_guarded(struct program *program, GError **error);

bool mono_add_alloc_probes(const struct runtime_code *code, struct sgen_thread_layout *thread,
                           GError **error);
bool mono_add_gc_probes(const struct runtime_code *code, GError **error);

/* Finds the globals from `counters->thread`, and adds the probe on a thread's end, which sees the
 * bytes that they leave out. Returns false if it cannot. */
bool mono_byte_counters_find(const struct runtime_code *code, struct mono_byte_counters *counters);

bool sgen_find_tables(struct program *program, struct sgen_tables *tables, GError **error);
/* The array list of blocks, from their iterator; or 0. Both are addresses in the file. */
uint64_t sgen_find_blocks(struct program *program, uint64_t iterator);

/* As runtime_ops.describe_bump. */
bool mono_describe_bump(const struct runtime *runtime, uint64_t pc, struct bump_point *point);
