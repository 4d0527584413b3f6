/* After a full GC its thread waits until the recorder has told all threads to stop. So a snapshot
 * is of the heap as that GC has left it. */
#include "full_gc_records.h"
#include "hold.bpf.h"

struct full_gc_target targets[MAX_TARGETS];

SEC("uprobe.s")
int on_gc_step(void *registers)
{
    __u64 cookie = bpf_get_attach_cookie(registers);
    const struct probe_point *point = point_of(cookie);
    struct full_gc_target *target = &targets[target_of(cookie)];

    if (!point)
        return 0;

    bool is_beginning = (__u8)read_argument(registers, &point->is_beginning);

    if (point->is_pause)
        target->is_paused = is_beginning;
    else if (!is_beginning &&
             (__u32)read_argument(registers, &point->generation) == target->oldest_generation)
        target->has_ended = true;
    if (target->is_paused || !target->has_ended)
        return 0;
    target->has_ended = false;

    struct record_header record =
        header_of(RECORD_FULL_GC, sizeof(record), cookie, bpf_ktime_get_ns());

    if (send(&record, sizeof(record), BPF_RB_NO_WAKEUP))
        hold_until(&target->answered_ns, record.time_ns);
    return 0;
}
