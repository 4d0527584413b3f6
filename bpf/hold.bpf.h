/* Waiting for the recorder. A wait is a bounded spin in the probe: it ends by itself whatever has
 * become of the recorder. */
#pragma once

#include "probe.bpf.h"

#define ROOMY_BYTES (RING_BYTES / 4)
#define WAIT_NS_PER_BYTE 250

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, BELL_BYTES);
} bell SEC(".maps");

/* The ring's reader takes naps, and this wakes the recorder at once. */
static __always_inline void ring_bell(void)
{
    __u64 nothing = 0;

    bpf_ringbuf_output(&bell, &nothing, sizeof(nothing), BPF_RB_FORCE_WAKEUP);
}

struct hold {
    const volatile __u64 *word;
    __u64 least, end_ns;
};

/* Lets the recorder have this core, also on a kernel that does not preempt: reading a task's memory
 * passes a point where the kernel reschedules. Only a sleepable program may call this. */
static __always_inline void give_way(void)
{
    struct task_struct *task = bpf_get_current_task_btf();
    char byte;

    bpf_copy_from_user_task(&byte, sizeof(byte), (const void *)task->mm->start_stack, task, 0);
}

static long is_hold_over(__u32 spin, void *context)
{
    const struct hold *hold = context;

    (void)spin;
    give_way();
    return *hold->word >= hold->least || bpf_ktime_get_ns() > hold->end_ns;
}

/* Waits until the recorder has raised `word` to `least`. It is for a sleepable program, which also
 * does not hold up the RCU grace periods that arming a probe needs. */
static __always_inline void hold_until(const volatile __u64 *word, __u64 least, __u64 end_ns)
{
    struct hold hold = {word, least, end_ns};

    ring_bell();
    bpf_loop(MAX_SPINS, is_hold_over, &hold, 0);
}

static long has_room(__u32 spin, void *end_ns)
{
    (void)spin;
    return bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) < ROOMY_BYTES ||
           bpf_ktime_get_ns() > *(const __u64 *)end_ns;
}

/* Slows a thread to the recorder's pace. It waits by the byte, and not once the ring is full, so a
 * recorder that has stopped costs 1.5 s in all. */
static __always_inline void wait_for_room(__u64 bytes, __u64 max_ns)
{
    __u64 used = bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA), wait_ns = bytes * WAIT_NS_PER_BYTE;

    if (used < ROOMY_BYTES || used + 2 * bytes + COPY_CHUNK_BYTES > RING_BYTES)
        return;

    __u64 end_ns = bpf_ktime_get_ns() + (wait_ns < max_ns ? wait_ns : max_ns);

    bpf_loop(MAX_SPINS, has_room, &end_ns, 0);
}
