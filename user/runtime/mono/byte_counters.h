/* SGen's own count of allocated bytes, the one behind GC.GetAllocatedBytesForCurrentThread. */
#pragma once

#include "alloc_probes.h"

struct mono_byte_counters {
    struct sgen_thread_layout thread;
    /* Globals, by their addresses in the file. */
    uint64_t thread_list;
    uint64_t bytes_of_ended_threads; /* without what each had in its last buffer */
};

/* Finds the globals from `counters->thread`, and adds the probe on a thread's end, which sees the
 * bytes that they leave out. Returns false if it cannot. */
bool mono_byte_counters_find(struct runtime *runtime, struct program *program,
                             struct mono_byte_counters *counters);

/* As read_counters in struct runtime_ops. */
bool mono_byte_counters_read(const struct mono_byte_counters *counters,
                             const struct process *process, uint64_t bias, GArray *threads,
                             uint64_t *total);
