/* What crosses between full_gc.bpf.c and the recorder. */
#pragma once

#include <allocbpf/records.h>

/* A header alone: a full GC is over, and its thread waits. */
#define RECORD_FULL_GC RECORD_OWN

struct full_gc_target {
    __u32 oldest_generation;
    __u32 is_paused, has_ended; /* the latter of a full GC, in this pause */
    __u64 answered_ns;          /* the time of the last record that need not wait any more */
};
