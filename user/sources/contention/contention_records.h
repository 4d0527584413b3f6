/* What crosses between contention.bpf.c and the recorder. */
#pragma once

#include "sched/sched_records.h"

enum {
    PROBE_WAIT_BEGIN = PROBE_OWN,
    PROBE_WAIT_END,
};

enum {
    RECORD_WAIT_BEGIN = RECORD_OWN,
    RECORD_WAIT_END, /* a short struct sched_record */
};

/* A thread begins to wait for a monitor. */
struct wait_record {
    struct sched_record thread;
    __u64 monitor;
    __u64 type_handle; /* of its object, or 0 if the probe cannot tell */
    __u64 owner;       /* the thread that holds it, as its process sees that, or 0 */
};
