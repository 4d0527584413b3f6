/* For sched.bpf.c, and for a program that tells of a thread's blocking point from a uprobe. Such a
 * one has no globals but these, and shares them: see sched_share_globals. */
#pragma once

#include "flow.bpf.h"
#include "sched_records.h"
#include "walk.bpf.h"

#include <stddef.h>

#define SHORT_BYTES offsetof(struct sched_record, lock)
#define STACKLESS_BYTES offsetof(struct sched_record, registers)

struct sched_settings sched;

/* The reader also comes by itself, and waking it is a switch too. */
static __always_inline __u64 wakeup(void)
{
    return bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) > RING_BYTES / 16 ? BPF_RB_FORCE_WAKEUP
                                                                         : BPF_RB_NO_WAKEUP;
}

static __always_inline __u64 target_in(const struct sched_record *record)
{
    __u64 target = record->header.target;

    barrier_var(target);
    return target % MAX_TARGETS;
}

/* Only the thread itself changes it. */
static __always_inline __u8 *waiting_of(const struct sched_record *record)
{
    __u64 tid = record->header.tid;

    barrier_var(tid);
    return &sched.waiting[tid % WAITING_SLOTS];
}

/* Sets the current thread's registers, and its `point` if the cache has that. */
static __always_inline void find_point(struct sched_record *record)
{
    record->registers = user_stack_registers();
    record->point = walk_stack(&sched.seeds[target_in(record)], record->registers.pc,
                               record->registers.sp, record->registers.fp);
}

/* Selects its raw stack if that is needed, as it always is for awaiters, and sends its flow. Those
 * leave half of the ring to the rest. */
static __always_inline bool needs_raw_stack(struct sched_record *record)
{
    if ((record->point && !settings.has_flows) ||
        bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) > RING_BYTES / 2)
        return false;
    select_stack(&record->header, record->registers.sp);
    send_flow(&record->header);
    return true;
}

/* The sooner the cache has a new point, the fewer raw stacks follow. */
static __always_inline __u64 wakeup_for_raw(const struct sched_record *record)
{
    return record->point || record->step == SCHED_SAMPLE ? wakeup() : BPF_RB_FORCE_WAKEUP;
}
