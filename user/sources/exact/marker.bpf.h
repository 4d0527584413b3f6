/* The windows of the marker library, as far as the kernel needs them: is a thread inside one? */
#pragma once

#include "exact_records.h"
#include "hold.bpf.h"
#include "usdt_arguments.bpf.h"

#include <linux/ptrace.h>

/* A thread that ends inside a window must not leave it to the next one with its id. */
struct thread_identity {
    __u64 ids, start_time;
};

MAP(HASH, MAX_MARKED_THREADS, struct thread_identity, __u64) window_depths SEC(".maps");

static __always_inline struct thread_identity current_identity(void)
{
    return (struct thread_identity){bpf_get_current_pid_tgid(),
                                    bpf_get_current_task_btf()->start_time};
}

static __always_inline bool is_in_window(void)
{
    struct thread_identity thread = current_identity();

    return bpf_map_lookup_elem(&window_depths, &thread);
}

static __always_inline void send_marker(struct pt_regs *registers, bool is_beginning, __s64 id)
{
    hold_for_room();

    struct marker_record record = {
        header_of(RECORD_MARKER, sizeof(record), bpf_get_attach_cookie(registers),
                  bpf_ktime_get_ns()),
        id,
        is_beginning,
    };

    wait_for_room(sizeof(record), MAX_WAIT_NS);
    send(&record, sizeof(record), 0);
}

SEC("uprobe.s")
int on_window_begin(struct pt_regs *registers)
{
    struct thread_identity thread = current_identity();
    __u64 one = 1, *depth = bpf_map_lookup_elem(&window_depths, &thread);
    long id = 0;

    if (depth)
        ++*depth;
    else if (bpf_map_update_elem(&window_depths, &thread, &one, BPF_ANY))
        count_lost();
    usdt_argument(registers, 0, &id);
    send_marker(registers, true, id);
    return 0;
}

SEC("uprobe.s")
int on_window_end(struct pt_regs *registers)
{
    struct thread_identity thread = current_identity();
    __u64 *depth = bpf_map_lookup_elem(&window_depths, &thread);

    if (depth && !--*depth)
        bpf_map_delete_elem(&window_depths, &thread);
    /* Also on a thread with no window, where it may be the end of another thread's. */
    send_marker(registers, false, 0);
    return 0;
}
