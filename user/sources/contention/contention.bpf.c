/* The beginning and the end of each wait for a monitor. */
#include "contention_records.h"
#include "sched/sched.bpf.h"

#define LOCK_TAG_MASK 3ULL

__noinline int send_beginning(struct wait_record *record)
{
    if (!record)
        return 0;
    record->thread.header.kind = RECORD_WAIT_BEGIN;
    record->thread.header.record_bytes = sizeof(*record);
    find_point(&record->thread);
    return needs_raw_stack(&record->thread)
               ? send_with_copy(record, sizeof(*record), wakeup_for_raw(&record->thread))
               : send(record, sizeof(*record), wakeup());
}

SEC("uprobe")
int on_monitor(void *registers)
{
    __u64 cookie = bpf_get_attach_cookie(registers);
    const struct probe_point *point = point_of(cookie);
    struct wait_record record = {
        {header_of(RECORD_WAIT_END, SHORT_BYTES, cookie, bpf_ktime_get_ns()), SCHED_PROBE,
         .ran_ns = bpf_get_current_task_btf()->se.sum_exec_runtime}};

    if (!point)
        return 0;
    *waiting_of(&record.thread) = point->role == PROBE_WAIT_END ? 0 : WAITS_AT_PROBE;
    if (point->role == PROBE_WAIT_END) {
        send(&record, SHORT_BYTES, wakeup());
        return 0;
    }
    record.monitor = read_argument(registers, &point->subject) & ~LOCK_TAG_MASK;
    record.type_handle = read_argument(registers, &point->type) & ~TYPE_TAG_MASK;
    record.owner = read_argument(registers, &point->context);
    sched.is_contended[target_in(&record.thread)] = true;
    send_beginning(&record);
    return 0;
}
