/* What crosses between calls.bpf.c and the recorder. */
#pragma once

#include <allocbpf/records.h>

#define RECORD_CALL RECORD_OWN
#define MAX_CALLING_THREADS 16384

/* A thread that has fired a hook of --calls. The sums are from its first. */
struct call_thread {
    __u32 target, tid;
    __u64 off_ns;  /* off the CPU, up to when it last came back */
    __u64 held_ns; /* waiting for room in the ring */
    /* When it last came to a core or left it, as far as is known. */
    __u64 switched_ns;
    __u64 switches; /* so far: odd while it is off the CPU */
    __u64 ran_ns;   /* its time on a core by then, by the scheduler's own count */
};

struct call_record {
    struct record_header header;
    __u64 step; /* as in hooks.h */
    __u64 method, sp;
    __u64 off_ns, held_ns;
};
_Static_assert(sizeof(struct call_record) == 72, "BPF and user space share this layout");
