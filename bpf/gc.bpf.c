/* The steps of each collection and of each pause. */
#include "collector.bpf.h"

SEC("uprobe")
int on_gc(void *registers)
{
    __u64 cookie = bpf_get_attach_cookie(registers);
    const struct probe_site *site = site_of(cookie);
    struct collector_state *collector = collector_of(cookie);

    if (!site || !collector)
        return 0;

    bool is_beginning = (__u8)read_argument(registers, &site->is_beginning);
    enum gc_step beginning = site->is_pause ? GC_PAUSE_BEGIN : GC_COLLECTION_BEGIN;
    enum gc_step end = site->is_pause ? GC_PAUSE_END : GC_COLLECTION_END;
    struct gc_record record = {
        .header = header_of(RECORD_GC, sizeof(record), cookie, bpf_ktime_get_ns()),
        .step = is_beginning ? beginning : end,
        .generation = (__u32)read_argument(registers, &site->generation),
    };

    collector->pauses += record.step == GC_PAUSE_BEGIN;
    if (site->is_pause)
        collector->is_paused = is_beginning;
    else
        collector->running = (collector->running & ~(1U << record.generation % 32)) |
                             (__u64)is_beginning << record.generation % 32;
    /* Waking the recorder would lengthen the pause, and these records can wait. */
    send(&record, sizeof(record), BPF_RB_NO_WAKEUP);
    return 0;
}
