/* The windows of the marker library, as far as the kernel needs them: is a thread inside one? */
#pragma once

#include "exact_records.h"
#include "hold.bpf.h"
#include "usdt_arguments.bpf.h"

#include <linux/ptrace.h>

extern struct exact_target targets[MAX_TARGETS];

/* A thread that ends inside a window must not leave it to the next one with its id. */
struct thread_identity {
    __u64 ids, start_time;
};

/* Only a thread that is in a window has one. */
struct marked_thread {
    __u64 depth; /* of its own windows */
    __u64 activity;
};

MAP(HASH, MAX_MARKED_THREADS, struct thread_identity, struct marked_thread)
marked_threads SEC(".maps");

static __always_inline struct thread_identity current_identity(void)
{
    return (struct thread_identity){bpf_get_current_pid_tgid(),
                                    bpf_get_current_task_btf()->start_time};
}

static __always_inline struct marked_thread current_marks(void)
{
    struct thread_identity thread = current_identity();
    const struct marked_thread *marks = bpf_map_lookup_elem(&marked_threads, &thread);

    return marks ? *marks : (struct marked_thread){0};
}

static __always_inline void set_marks(struct marked_thread marks)
{
    struct thread_identity thread = current_identity();

    if (!marks.depth && !marks.activity)
        bpf_map_delete_elem(&marked_threads, &thread);
    else if (bpf_map_update_elem(&marked_threads, &thread, &marks, BPF_ANY))
        count_lost();
}

/* Whether the thread's objects are wanted. With the marker library, it also sets `activity`. */
static __always_inline bool may_be_in_window(const struct exact_target *target, __u64 *activity)
{
    if (!target->is_marked)
        return true;

    struct marked_thread marks = current_marks();

    *activity = marks.activity;
    return marks.depth || marks.activity;
}

static __always_inline void send_named(const struct marker_record *marker, __u64 name)
{
    struct named_marker_record *record = bpf_ringbuf_reserve(&ring, sizeof(*record), 0);

    if (!record) {
        count_lost();
        return;
    }
    record->marker = *marker;
    record->marker.header.kind = RECORD_NAMED_MARKER;
    record->marker.header.record_bytes = sizeof(*record);
    bpf_probe_read_user_str(record->name, sizeof(record->name), (const void *)name);
    bpf_ringbuf_submit(record, 0);
}

/* An end is sent also on a thread with no window, where it may be the end of another thread's. */
static __always_inline void mark(struct pt_regs *registers, bool is_beginning, __s64 id, __u64 name,
                                 __u64 activity)
{
    struct marked_thread marks = current_marks();

    if (activity)
        marks.activity = is_beginning ? activity : 0;
    else if (is_beginning || marks.depth)
        marks.depth += is_beginning ? 1 : -1;
    set_marks(marks);
    hold_for_room();

    struct marker_record record = {
        header_of(RECORD_MARKER, sizeof(record), bpf_get_attach_cookie(registers),
                  bpf_ktime_get_ns()),
        id,
        is_beginning,
        activity,
    };

    wait_for_room(sizeof(record), MAX_WAIT_NS);
    if (name)
        send_named(&record, name);
    else
        send(&record, sizeof(record), 0);
}

static __always_inline long argument(struct pt_regs *registers, __u64 number)
{
    long value = 0;

    usdt_argument(registers, number, &value);
    return value;
}

SEC("uprobe.s")
int on_window_begin(struct pt_regs *registers)
{
    mark(registers, true, argument(registers, 0), 0, 0);
    return 0;
}

SEC("uprobe.s")
int on_window_end(struct pt_regs *registers)
{
    mark(registers, false, 0, 0, 0);
    return 0;
}

/* Another recording may be the one that has asked for activities. */
SEC("uprobe.s")
int on_window_mark(struct pt_regs *registers)
{
    bool is_followed = targets[target_of(bpf_get_attach_cookie(registers))].follows_activities;

    mark(registers, argument(registers, 0), argument(registers, 1), argument(registers, 2),
         is_followed ? argument(registers, 3) : 0);
    return 0;
}

SEC("uprobe.s")
int on_window_switch(struct pt_regs *registers)
{
    set_marks((struct marked_thread){current_marks().depth, argument(registers, 0)});
    return 0;
}
