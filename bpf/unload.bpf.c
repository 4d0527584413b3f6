/* A runtime is about to free code and types, or to shut down. Records that are still in the ring
 * point at them, so the thread waits until the recorder has caught up. */
#include "collector.bpf.h"
#include "hold.bpf.h"

#define MAX_WAIT_NS (100ULL * 1000 * 1000)

/* Written by the recorder: the time of the last unload record that it has dealt with. */
volatile __u64 handled_ns[MAX_TARGETS];
/* In exact mode the recorder may have a ring full of new stacks to name first. */
volatile bool is_patient;

static struct release {
    __u64 pauses, time_ns;
} releases[MAX_TARGETS]; /* the last that waited */

/* A dynamic method is freed after a collection has found it dead, so no later record points at it.
 * One wait therefore serves all up to the next pause, and none helps with a stopped recorder. */
static __always_inline bool must_wait_to_release(__u64 cookie, __u64 time_ns)
{
    struct release *last = &releases[target_of(cookie)];
    const struct collector_state *collector = collector_of(cookie);

    if (!collector || collector->pauses == last->pauses ||
        handled_ns[target_of(cookie)] < last->time_ns)
        return false;
    *last = (struct release){collector->pauses, time_ns};
    return true;
}

SEC("uprobe.s")
int on_unload(void *registers)
{
    __u64 cookie = bpf_get_attach_cookie(registers);
    const struct probe_site *site = site_of(cookie);
    bool is_release = site && site->role == PROBE_RELEASE;
    struct record_header record = header_of(is_release ? RECORD_RELEASE : RECORD_UNLOAD,
                                            sizeof(record), cookie, bpf_ktime_get_ns());

    if (is_release && !must_wait_to_release(cookie, record.time_ns))
        return 0;
    if (send(&record, sizeof(record), BPF_RB_FORCE_WAKEUP))
        hold_until(&handled_ns[target_of(cookie)], record.time_ns,
                   record.time_ns + (is_patient ? MAX_HOLD_NS : MAX_WAIT_NS));
    else if (is_release)
        releases[target_of(cookie)].time_ns = 0; /* it will never be handled */
    return 0;
}
