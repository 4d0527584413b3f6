/* A runtime is about to free code and types, or to shut down. Records that are still in the ring
 * point at them, so the thread waits until the recorder has caught up. */
#include "hold.bpf.h"

#define MAX_WAIT_NS (100ULL * 1000 * 1000)

/* Written by the recorder: the time of the last unload record that it has dealt with. */
volatile __u64 handled_ns[MAX_TARGETS];
/* In exact mode the recorder may have a ring full of new stacks to name first. */
volatile bool is_patient;

SEC("uprobe.s")
int on_unload(void *registers)
{
    __u64 cookie = bpf_get_attach_cookie(registers);
    struct record_header record =
        header_of(RECORD_UNLOAD, sizeof(record), cookie, bpf_ktime_get_ns());

    if (send(&record, sizeof(record), BPF_RB_FORCE_WAKEUP))
        hold_until(&handled_ns[target_of(cookie)], record.time_ns,
                   record.time_ns + (is_patient ? MAX_HOLD_NS : MAX_WAIT_NS));
    return 0;
}
