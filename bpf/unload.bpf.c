/* A runtime is about to free code and types, or to shut down. Records that are still in the ring
 * point at them, so the thread waits until the recorder has caught up. The wait is a bounded spin
 * in the probe: it ends by itself whatever has become of the recorder. */
#include "probe.bpf.h"

#define MAX_WAIT_NS (100ULL * 1000 * 1000)

/* Written by the recorder: the time of the last unload record that it has dealt with. */
volatile __u64 handled_ns[MAX_TARGETS];

static long is_wait_over(__u32 spin, void *context)
{
    const struct record_header *record = context;
    __u64 target = record->target;

    (void)spin;
    return target >= MAX_TARGETS || handled_ns[target] >= record->time_ns ||
           bpf_ktime_get_ns() - record->time_ns > MAX_WAIT_NS;
}

SEC("uprobe")
int on_unload(void *registers)
{
    struct record_header record = header_of(RECORD_UNLOAD, sizeof(record),
                                            bpf_get_attach_cookie(registers), bpf_ktime_get_ns());

    if (send(&record, sizeof(record), BPF_RB_FORCE_WAKEUP))
        bpf_loop(MAX_SPINS, is_wait_over, &record, 0);
    return 0;
}
