/* The steps of each collection and of each pause. */
#include "collector.bpf.h"

#define MAX_WAIT_TO_SUSPEND_NS 1000000000

/* When each target's last pause began and ended. At first, when the recorder armed it. */
__u64 suspended_ns[MAX_TARGETS], resumed_ns[MAX_TARGETS];

/* A pause counts from when the collector asked for it, which on a busy machine can be milliseconds
 * before it gets the locks to begin. A pause for another purpose finds an old time. */
static __always_inline void backdate(struct record_header *header, __u64 asked_us)
{
    __u32 target = header->target % MAX_TARGETS;
    __u64 asked_ns = asked_us * 1000, now_ns = header->time_ns;

    if (asked_ns > suspended_ns[target] && now_ns - asked_ns < MAX_WAIT_TO_SUSPEND_NS)
        header->time_ns = asked_ns > resumed_ns[target] ? asked_ns : resumed_ns[target];
    suspended_ns[target] = now_ns;
}

SEC("uprobe")
int on_gc(void *registers)
{
    __u64 cookie = bpf_get_attach_cookie(registers);
    const struct probe_point *point = point_of(cookie);
    struct collector_state *collector = collector_of(cookie);

    if (!point || !collector)
        return 0;

    bool is_beginning = (__u8)read_argument(registers, &point->is_beginning);
    enum gc_step beginning = point->is_pause ? GC_PAUSE_BEGIN : GC_COLLECTION_BEGIN;
    enum gc_step end = point->is_pause ? GC_PAUSE_END : GC_COLLECTION_END;
    struct gc_record record = {
        .header = header_of(RECORD_GC, sizeof(record), cookie, bpf_ktime_get_ns()),
        .step = is_beginning ? beginning : end,
        .generation = (__u32)read_argument(registers, &point->generation),
    };

    if (record.step == GC_PAUSE_BEGIN && point->has_subject)
        backdate(&record.header, read_argument(registers, &point->subject));
    if (record.step == GC_PAUSE_END)
        resumed_ns[target_of(cookie)] = record.header.time_ns;
    collector->pauses += record.step == GC_PAUSE_BEGIN;
    if (point->is_pause)
        collector->is_paused = is_beginning;
    else
        collector->running = (collector->running & ~(1U << record.generation % 32)) |
                             (__u64)is_beginning << record.generation % 32;
    /* Waking the recorder would lengthen the pause, and these records can wait. */
    send(&record, sizeof(record), BPF_RB_NO_WAKEUP);
    return 0;
}
