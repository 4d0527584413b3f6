/* The roles in the struct runtime_event_record that gc_details.bpf.c sends. */
#pragma once

#include <allocbpf/records.h>

enum {
    PROBE_GC_REQUEST = PROBE_OWN, /* a thread asks for a GC, and the subject says why */
    PROBE_HEAP_SIZE,              /* the heap's bytes, after a GC */
};
