/* For sched.bpf.c, and for a program that tells of a thread's blocking point from a uprobe. Such a
 * one has no globals but these, and shares them: see sched_share_globals. */
#pragma once

#include "sched_records.h"
#include "stack.bpf.h"
#include "walk.bpf.h"

#include <stddef.h>

#define SHORT_BYTES offsetof(struct sched_record, registers)

struct sched_settings sched;

/* The reader also comes by itself, and waking it is a switch too. */
static __always_inline __u64 wakeup(void)
{
    return bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) > RING_BYTES / 16 ? BPF_RB_FORCE_WAKEUP
                                                                         : BPF_RB_NO_WAKEUP;
}

/* Sets the current thread's `point`, or else selects its raw stack and returns true. Those leave
 * half of the ring to the rest. */
static __always_inline bool needs_raw_stack(struct sched_record *record)
{
    __u64 target = record->header.target;

    barrier_var(target);
    record->registers = user_stack_registers();
    record->point = walk_stack(&sched.seeds[target % MAX_TARGETS], record->registers.pc,
                               record->registers.sp, record->registers.fp);
    if (record->point || bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) > RING_BYTES / 2)
        return false;
    select_stack(&record->header, record->registers.sp);
    return true;
}
