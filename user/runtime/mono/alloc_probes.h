/* The places where SGen takes more memory. JIT code allocates from a thread's buffer (its TLAB)
 * without the runtime, and calls one of six allocators when an object does not fit. Those are too
 * busy to sample: Mono 6.8 sends every string there. */
#pragma once

#include "x86/guards.h"

#define MAX_SMALL_OBJECT_BYTES 8000
#define MONO_BUFFER_BYTES 4096

/* Fields of SgenThreadInfo, which is the allocation context. */
struct sgen_thread_layout {
    uint32_t buffer_start, buffer_next;
    uint32_t retired_bytes; /* 0 if it was not found */
};

/* Adds the allocation probes to `runtime`. Sets `error` to the check that failed. */
bool mono_add_alloc_probes(struct runtime *runtime, struct program *program, const GArray *guards,
                           struct sgen_thread_layout *thread, GError **error);
