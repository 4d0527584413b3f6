/* What crosses between alloc.bpf.c and the recorder. */
#pragma once

#include <allocbpf/records.h>

enum {
    RECORD_ALLOC = RECORD_OWN,
    RECORD_BUFFER,
    RECORD_BUMP,
    RECORD_BURST_START, /* a struct thread_record. Its thread waits for the watchpoint */
};

#define WEIGHT_ONE 256  /* weights are fixed-point numbers */
#define MAX_THINNING 63 /* times the 1,024 of a full ring, it fits a record */
#define MAX_BURST 256
/* For a burst's watchpoint. One that comes later still sees a long loop, but no brief thread. */
#define MAX_SITE_WAIT_NS 2000000ULL
#define MAX_THREAD_WAIT_NS 20000000ULL

/* RECORD_ALLOC: an object at an allocation probe. The copy is its stack.
 * RECORD_BUFFER: the copy is the buffer that such an object did not fit into. The size is 1 if
 * that carries on from the one before, and else 0.
 * RECORD_BUMP: a watched thread has taken room for an object. The copy is its stack. That object
 * has no type yet, so the type and size are those of the one before it, or 0. */
struct alloc_record {
    struct record_header header;
    __u16 role;     /* enum probe_role */
    __u16 thinning; /* 1, or N if only one such hit in N was sent */
    __u32 weight, interval, length_ns, hit_ns, arming; /* as in struct group_interval */
    __u64 type_handle; /* an address in the target; resolve it before it is unloaded */
    __u64 size_bytes;
    __u64 context; /* RECORD_BUMP: the address of the object before */
    struct stack_registers registers;
};
_Static_assert(sizeof(struct alloc_record) == 104, "BPF and user space share this layout");

/* A probe group is those of a target's allocation probes that are armed and disarmed together. */
enum group_kind {
    GROUP_SMALL,
    GROUP_LARGE,
    GROUPS_PER_TARGET,
};

#define MAX_GROUPS (MAX_TARGETS * GROUPS_PER_TARGET)

/* Written by the recorder: the interval that is open now. */
struct group_interval {
    __u32 arming; /* hits from any other arming come from a link that is being closed */
    __u32 weight; /* the inverse of the share of time that is armed */
    __u32 number;
    __u32 thinning;
    __u32 length_ns;
    __u32 hit_ns; /* what the mean hit takes from its thread */
    __u32
        is_prompt; /* its records wake the recorder, which otherwise takes them at its next tick */
    __u32 unused;
    __u64 end_ns;
};

/* Written by BPF, for each CPU: what a probe group has cost the target. */
struct group_cost {
    __u64 hits;
    __u64 samples, program_ns; /* of the hits that were sent */
    __s64 countdowns[2];       /* to the next sample: at a refill, and elsewhere */
};

struct refill {
    __u64 limit; /* of the buffer that it retired */
    __u64 size_bytes;
};

/* The last two values of a watched thread's pointer into its buffer. Cleared by the recorder. */
struct bump_history {
    __u64 before_last, last;
};

/* It tells most of a type's sites apart without their stacks. The tops of threads' stacks are alike
 * within a page, so the same frames end at the same place in one. */
static inline __u64 burst_site_of(__u64 type_handle, __u64 sp)
{
    return type_handle << 12 | (sp & 0xfff);
}

/* Of a target: see bursts.h. A burst is wanted at a refill at that site, or at the first of a
 * thread that starts after that time. Either may be 0. */
struct burst_state {
    struct bump_history history;
    volatile __u64 wanted_site, wanted_after_ns;
    volatile __u64 handled_ns; /* of the last RECORD_BURST_START that has been dealt with */
};
