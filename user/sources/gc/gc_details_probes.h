/* Where a GC is asked for, and where the heap's size is known after it. */
#pragma once

#include "gc_details_records.h"
#include "runtime.h"

/* What the finders leave. */
struct gc_reasons {
    /* In words, from the subject of PROBE_GC_REQUEST. It lives as long as the runtime. */
    const char *(*reason_of)(const struct runtime *runtime, uint64_t subject);
};

probe_finder gc_details_find_in_coreclr, gc_details_find_in_mono;
