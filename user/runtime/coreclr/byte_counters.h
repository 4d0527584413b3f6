/* What GC.GetTotalAllocatedBytes(precise: true) adds up, read from outside: all that the GC
 * has handed out, less what living and ended threads have left of their buffers. */
#pragma once

#include "runtime.h"

/* Addresses are in the process. */
struct coreclr_byte_counters {
    /* Small and large bytes: two globals, or for a server two fields in each of its heaps. */
    uint64_t granted[2];
    uint64_t heap_count, heaps; /* globals; 0 for a workstation */

    uint64_t left_by_ended_threads, thread_store;
    int64_t store_list, thread_link;
    int64_t thread_locals; /* to what holds a Thread's context; -1 if it does itself */
    int64_t context;
};

/* As runtime_ops.read_counters. */
bool coreclr_byte_counters_read(const struct coreclr_byte_counters *counters,
                                const struct process *process, GArray *threads, uint64_t *total);
