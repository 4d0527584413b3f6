/* What crosses between heap_hold.bpf.c and the recorder. */
#pragma once

#include <allocbpf/records.h>

#define RECORD_HEAP RECORD_OWN

/* A collector waits at PROBE_HEAP, for the recorder to look at the heap. */
struct heap_record {
    struct record_header header;
    __u64 number;     /* counts a target's from 1, so a gap shows */
    __u64 has_marked; /* else it is about to move objects */
    __u64 subject;
};

/* What the recorder and the probe of PROBE_HEAP share about a target. */
struct heap_hold {
    __u64 asked;   /* the last record's number */
    __u64 waiting; /* the same for as long as the collector waits, and then 0 */
    /* The rest are the recorder's. */
    __u64 answered;
    __u64 progress_ns; /* when it last got on with an answer */
    __u64 patience_ns; /* how long the collector waits without that */
    __u64 wants_moves;
};
