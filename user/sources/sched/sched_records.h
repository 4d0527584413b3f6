/* What crosses between the programs that include sched.bpf.h and the recorder. */
#pragma once

#include <allocbpf/records.h>
#include <allocbpf/unwind_table.h>

#define RECORD_SCHED RECORD_OWN
#define NO_SYSCALL 0xffff

enum sched_step {
    SCHED_RUN,
    SCHED_YIELD, /* it leaves its core, and could still run */
    SCHED_BLOCK,
    SCHED_WAKE, /* also of a new thread */
    SCHED_EXIT,
    SCHED_PROBE, /* it has hit a uprobe, and so is on a core */
};

/* Of the header's thread. Most end after `ran_ns`. A stack that the unwind cache lacks is the copy.
 */
struct sched_record {
    struct record_header header;
    __u8 step;                          /* enum sched_step */
    __u8 is_paused : 1, is_on_disk : 1; /* SCHED_BLOCK: by its GC; uninterruptibly */
    __u16 syscall;                      /* that it blocks in, or that its waker is in */
    union {
        __u32 cpu, waker;
        __u32 point; /* the unwind cache's number for where it blocks, or 0 */
    };
    __u64 ran_ns; /* its time on a core so far, by the scheduler's own count */
    union {
        struct stack_registers registers; /* with a copy */
        char name[16];                    /* SCHED_EXIT */
    };
};
_Static_assert(sizeof(struct sched_record) == 72, "BPF and user space share this layout");

/* Written by the recorder. */
struct sched_settings {
    struct unwind_seeds seeds[MAX_TARGETS];
    __u64 has_run_queue; /* else only blocking and its end matter */
};
