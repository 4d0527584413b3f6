/* SGen's own count of allocated bytes, the one behind GC.GetAllocatedBytesForCurrentThread. */
#pragma once

#include "runtime.h"

#define MONO_BUFFER_BYTES 4096
#define MAX_FIELD_SPAN 64 /* of those below */

/* Fields of SgenThreadInfo, which is the allocation context. */
struct sgen_thread_layout {
    uint32_t buffer_start, buffer_next;
    uint32_t retired_bytes; /* 0 if it was not found */
};

struct mono_byte_counters {
    struct sgen_thread_layout thread;
    /* Globals, by their addresses in the process. */
    uint64_t thread_list;
    uint64_t bytes_of_ended_threads; /* without what each had in its last buffer */
};

/* As read_counters in struct runtime_ops. */
bool mono_byte_counters_read(const struct mono_byte_counters *counters,
                             const struct process *process, GArray *threads, uint64_t *total);
