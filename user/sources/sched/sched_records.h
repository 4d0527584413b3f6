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

    /* Only while holders are followed. Neither changes its state. */
    SCHED_RELEASE, /* it wakes a thread that may be waiting for a lock */
    SCHED_SAMPLE,  /* it runs as the clock ticks */
};

/* A point, as the unwind cache has it, is a number and above that the place of the lock that a
 * thread waits for there. */
#define POINT_NUMBER_BITS 18
#define MAX_POINT_NUMBER ((1U << POINT_NUMBER_BITS) - 1)
#define MAX_PLACE (MAX_UNWIND_VALUE >> POINT_NUMBER_BITS)

enum lock_place {
    PLACE_NONE, /* it is no such wait, or the lock has probes */
    PLACE_UNKNOWN,
    PLACE_FUTEX,
    PLACE_STACK, /* plus the number of words above SP at which the lock's address is */
};

#define MARK_PATHS 4
#define MAX_MARK_LOADS 3
#define MARK_IS_ADDRESS                                                                            \
    (1ULL << 63) /* of a lock that has nothing better, so a GC may change it                       \
                  */

/* From a lock of one type to its mark: see lock_marks.h. */
struct mark_path {
    __u64 type_handle;
    __u64 mask, tag;                   /* the bits that count, and those that a mark has */
    __u16 offsets[MAX_MARK_LOADS + 1]; /* of each load, up to a 0 */
};

static inline __u64 mark_in(const struct mark_path *path, __u64 word)
{
    if (!path->offsets[0])
        return word | MARK_IS_ADDRESS;
    return (word & path->tag) == path->tag ? word & path->mask : 0;
}

/* Why a thread's waker is of interest. */
#define WAITS_AT_PROBE 1
#define WAITS_AT_POINT 2
#define WAITING_SLOTS 65536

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
        __u64 lock;  /* SCHED_BLOCK, unless its point has PLACE_NONE: its mark, or a futex */
        __u64 woken; /* SCHED_RELEASE */
    };
    union {
        struct stack_registers registers; /* with a copy */
        char name[16];                    /* SCHED_EXIT */
    };
};
_Static_assert(sizeof(struct sched_record) == 80, "BPF and user space share this layout");

/* Written by the recorder. */
struct sched_settings {
    struct unwind_seeds seeds[MAX_TARGETS];
    __u64 has_run_queue; /* else only blocking and its end matter */
    __u64 follows_holders;
    struct mark_path mark_paths[MAX_TARGETS][MARK_PATHS];

    /* BPF sets these too. */
    __u8 is_contended[MAX_TARGETS]; /* so its running threads are sampled */
    __u8 waiting[WAITING_SLOTS];    /* by thread, modulo that */
};
