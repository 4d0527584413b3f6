/* Waiting for the recorder. A hold is a spin in the probe, which ends by itself whatever has become
 * of the recorder. After one has timed out, none is tried until the recorder has caught up. */
#pragma once

#include "probe.bpf.h"

#define ROOMY_BYTES (RING_BYTES / 4)
#define CROWDED_BYTES (RING_BYTES / 8 * 5)
#define WAIT_NS_PER_BYTE 250
#define MAX_WAIT_NS (2000ULL * 1000) /* nothing else runs on the core meanwhile */
#define MAX_PATIENCES 5
#define TASK_UNINTERRUPTIBLE 0x2
#define TASK_STOPPED_OR_TRACED 0xc

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, WAKEUP_RING_BYTES);
} wakeup_ring SEC(".maps");

MAP(ARRAY, 1, __u32, struct hold_state) hold_state SEC(".maps");

struct hold {
    volatile struct hold_state *state;
    __u64 start_ns;
};

/* Wakes the recorder at once, and has it run ahead of the threads that wait. */
static __always_inline void wake_recorder(const struct hold *hold)
{
    __u64 nothing = 0;

    if (hold->state->has_woken)
        return;
    hold->state->has_woken = true;
    bpf_ringbuf_output(&wakeup_ring, &nothing, sizeof(nothing), BPF_RB_FORCE_WAKEUP);
}

static __always_inline bool is_recorder(const volatile struct hold_state *state, __u32 task_states)
{
    const struct task_struct *task = (const void *)state->recorder_task;

    return BPF_CORE_READ(task, __state) & task_states;
}

static __always_inline bool is_recorder_answering(const volatile struct hold_state *state)
{
    return state->timed_out_ns < state->caught_up_ns && !is_recorder(state, TASK_STOPPED_OR_TRACED);
}

/* Returns false if waiting would be in vain. */
static __always_inline bool hold_begin(struct hold *hold)
{
    __u32 zero = 0;

    *hold = (struct hold){bpf_map_lookup_elem(&hold_state, &zero), bpf_ktime_get_ns()};
    if (!hold->state || !is_recorder_answering(hold->state))
        return false;
    wake_recorder(hold);
    return true;
}

/* Lets the recorder have this core, also on a kernel that does not preempt: reading a task's memory
 * passes a point where the kernel reschedules, though with that memory's lock held for reading. */
static __always_inline void give_way(void)
{
    struct task_struct *task = bpf_get_current_task_btf();
    char byte;

    bpf_copy_from_user_task(&byte, sizeof(byte), (const void *)task->mm->start_stack, task, 0);
}

/* One turn of a hold, in a sleepable program. Those also do not hold up the RCU grace periods that
 * arming a probe needs. It times out when the recorder has not got on for `patience_ns`, counted
 * from `since_ns` at the earliest. */
static __always_inline bool hold_goes_on_since(const struct hold *hold, __u64 since_ns,
                                               __u64 patience_ns)
{
    volatile struct hold_state *state = hold->state;

    wake_recorder(hold);
    give_way();

    __u64 now_ns = bpf_ktime_get_ns(), progress_ns = state->progress_ns;

    if (is_recorder(state, TASK_UNINTERRUPTIBLE)) /* most likely, it waits for give_way's lock */
        patience_ns *= MAX_PATIENCES;
    if (now_ns > (progress_ns > since_ns ? progress_ns : since_ns) + patience_ns)
        state->timed_out_ns = now_ns;
    return is_recorder_answering(state);
}

/* For an answer that a working recorder may never give, so it has an end all the same. */
static __always_inline bool hold_goes_on(const struct hold *hold)
{
    __u64 patience_ns = hold->state->patience_ns, now_ns = bpf_ktime_get_ns();

    if (now_ns - hold->start_ns > MAX_PATIENCES * patience_ns)
        hold->state->timed_out_ns = now_ns;
    return hold_goes_on_since(hold, hold->start_ns, patience_ns);
}

struct answer_hold {
    struct hold hold;
    const volatile __u64 *word;
    __u64 least, max_ns;
};

static long is_answer_hold_over(__u32 spin UNUSED, void *context)
{
    const struct answer_hold *wait = context;

    return *wait->word >= wait->least || bpf_ktime_get_ns() - wait->hold.start_ns > wait->max_ns ||
           !hold_goes_on(&wait->hold);
}

/* Waits until the recorder has raised `word` to `least`, and returns whether it has. Giving up
 * after `max_ns` is no time-out. */
static __always_inline bool hold_at_most(const volatile __u64 *word, __u64 least, __u64 max_ns)
{
    struct answer_hold wait = {.word = word, .least = least, .max_ns = max_ns};

    if (hold_begin(&wait.hold))
        bpf_loop(MAX_SPINS, is_answer_hold_over, &wait, 0);
    return *word >= least;
}

static __always_inline bool hold_until(const volatile __u64 *word, __u64 least)
{
    return hold_at_most(word, least, ~0ULL);
}

static long has_room(__u32 spin UNUSED, void *end_ns)
{
    return bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) < ROOMY_BYTES ||
           bpf_ktime_get_ns() > *(const __u64 *)end_ns;
}

/* Slows a thread to about the recorder's pace. It does not give way, so it waits only briefly: by
 * the byte, and not once the ring is full. */
static __always_inline void wait_for_room(__u64 bytes, __u64 max_ns)
{
    __u64 used = bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA), wait_ns = bytes * WAIT_NS_PER_BYTE;
    struct hold hold;

    if (used < ROOMY_BYTES || used + 2 * bytes + COPY_CHUNK_BYTES > RING_BYTES ||
        !hold_begin(&hold))
        return;

    __u64 end_ns = hold.start_ns + (wait_ns < max_ns ? wait_ns : max_ns);

    bpf_loop(MAX_SPINS, has_room, &end_ns, 0);
}

static __always_inline bool is_ring_crowded(void)
{
    return bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) >= CROWDED_BYTES;
}

static long is_room_hold_over(__u32 spin UNUSED, void *context)
{
    const struct hold *hold = context;

    return !is_ring_crowded() ||
           !hold_goes_on_since(hold, hold->start_ns, hold->state->patience_ns);
}

/* Where that is not enough, so that nothing is lost however many threads send. It comes second,
 * since many threads that have given way can keep the recorder from their process's memory. */
static __always_inline void hold_for_room(void)
{
    struct hold hold;

    if (is_ring_crowded() && hold_begin(&hold))
        bpf_loop(MAX_SPINS, is_room_hold_over, &hold, 0);
}
