/* What crosses between alloc.bpf.c and the recorder. */
#pragma once

#include <allocbpf/records.h>

enum {
    RECORD_ALLOC = RECORD_OWN,
    RECORD_BUFFER,
    RECORD_BUMP,
    RECORD_FIRST_BUFFER, /* a struct thread_record */
};

#define WEIGHT_ONE 256 /* weights are fixed-point numbers */

/* RECORD_ALLOC: an object at an allocation probe. The copy is its stack.
 * RECORD_BUFFER: the same object once more. The copy is the buffer that it did not fit into.
 * RECORD_BUMP: a watched thread has taken room for an object. The copy is its stack. That object
 * has no type yet, so the type and size are those of the one before it, or 0. */
struct alloc_record {
    struct record_header header;
    __u16 role;              /* enum probe_role */
    __u16 thinning;          /* 1, or N if only one hit in N was sent */
    __u32 weight;            /* of the interval, before thinning */
    __u32 interval, hit_ppm; /* as in struct group_interval */
    __u64 type_handle;       /* an address in the target; resolve it before it is unloaded */
    __u64 size_bytes;
    __u64 context;
    struct stack_registers registers;
    __u64 arming; /* of the probes that saw it */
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
    __u32 hit_ppm; /* millionths of the interval that one hit takes from its thread */
    __u64 end_ns;
};

/* Written by BPF, for each CPU: what a probe group has cost the target. */
struct group_cost {
    __u64 hits;
    __u64 program_ns;
};

/* The last two values of a watched thread's pointer into its buffer. Cleared by the recorder. */
struct bump_history {
    __u64 before_last, last;
};

/* Of a target: see site_search.h. */
struct search_state {
    struct bump_history history;
    volatile __u64 wanted_after_ns; /* a thread that starts after this is wanted, unless it is 0 */
    volatile __u64 handled_ns;      /* of the last RECORD_FIRST_BUFFER that has been dealt with */
};
