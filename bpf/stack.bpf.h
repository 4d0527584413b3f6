/* Raw copies of a target's memory, for the recorder to unwind or to walk. */
#pragma once

#include "probe.bpf.h"

#define WAKEUP_STEP_BYTES (256 << 10)
#define PAGE_BYTES 4096
#define RED_ZONE_BYTES 128
#define MAX_STACK_BYTES (256U << 20)
#define FOREIGN_STACK_BYTES (32U << 10)

/* Points `header` at the used part of the current stack. A C library puts a thread's control
 * block, at the thread pointer, on top of its stack; the kernel knows the first one's. */
static __always_inline void select_stack(struct record_header *header, __u64 sp)
{
    struct task_struct *task = bpf_get_current_task_btf();
    __u64 start = (sp - RED_ZONE_BYTES) & ~(__u64)(COPY_CHUNK_BYTES - 1);
    __u64 to_control_block = THREAD_POINTER(task) - start;
    __u64 to_first_frame = task->mm->start_stack - start;
    __u64 bytes = to_control_block < to_first_frame ? to_control_block : to_first_frame;

    if (bytes > MAX_STACK_BYTES) /* neither: a coroutine's, or one for signals */
        bytes = FOREIGN_STACK_BYTES;
    if (bytes > MAX_COPY_BYTES)
        bytes = MAX_COPY_BYTES;
    header->copy_address = start;
    header->copy_bytes = (bytes + COPY_CHUNK_BYTES - 1) & ~(COPY_CHUNK_BYTES - 1);
}

/* For a sleepable program. The copy cannot wait for a page that is swapped out or being moved. */
static __always_inline void fault_in_stack(__u64 sp)
{
    struct record_header stack;
    char byte;

    select_stack(&stack, sp);
#pragma clang loop unroll(disable)
    for (__u64 at = 0; at < MAX_COPY_BYTES && at < stack.copy_bytes; at += PAGE_BYTES)
        bpf_copy_from_user(&byte, sizeof(byte), (const void *)(stack.copy_address + at));
    bpf_copy_from_user(&byte, sizeof(byte),
                       (const void *)(stack.copy_address + stack.copy_bytes - 1));
}

/* A read is all or nothing, and cannot bring in a page that was never touched, such as the middle
 * of a large local array. Chunks that fail are left as zeros. */
static __always_inline void copy_by_chunks(char *to, __u64 from, __u64 bytes, __u64 room)
{
#pragma clang loop unroll(disable)
    for (__u64 at = 0; at < room && at < bytes; at += COPY_CHUNK_BYTES)
        bpf_probe_read_user(to + at, COPY_CHUNK_BYTES, (const void *)(from + at));
}

/* Sends `record` and the memory that its header selects. Returns false if the ring is full. */
static __always_inline bool send_with_copy(const void *record, const __u64 record_bytes,
                                           __u64 wakeup)
{
    const struct record_header *header = record;
    __u64 bytes = header->copy_bytes, room = COPY_CHUNK_BYTES;
    char *out;

    /* A reservation's size must be a constant to the verifier: this gives one on each path. */
#pragma clang loop unroll(disable)
    while (room < MAX_COPY_BYTES && room < bytes) {
        room *= 2;
        barrier_var(room);
    }
    out = bpf_ringbuf_reserve(&ring, record_bytes + room, 0);
    if (!out) {
        count_lost();
        return false;
    }
    __builtin_memcpy(__builtin_assume_aligned(out, 8), __builtin_assume_aligned(record, 8),
                     record_bytes);
    barrier_var(bytes);
    if (bytes <= room &&
        bpf_probe_read_user(out + record_bytes, bytes, (const void *)header->copy_address))
        copy_by_chunks(out + record_bytes, header->copy_address, header->copy_bytes, room);
    /* The kernel wakes the reader only for the first record that waits, which may have asked not
     * to. So wake it at each step that the ring fills by. */
    if (bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) % WAKEUP_STEP_BYTES < record_bytes + room)
        wakeup = wakeup ? wakeup : BPF_RB_FORCE_WAKEUP;
    bpf_ringbuf_submit(out, wakeup);
    return true;
}
