/* A runtime is about to free code and types, or to shut down. Records that are still in the ring
 * point at them, so the thread waits until the recorder has caught up. */
#include "collector.bpf.h"
#include "hold.bpf.h"
#include "unload_records.h"

/* Written by the recorder: the time of the last unload record that it has dealt with. */
volatile __u64 handled_ns[MAX_TARGETS];
/* A thread has gone on before that. */
volatile bool has_overtaken[MAX_TARGETS];

static __u64 released_in[MAX_TARGETS]; /* the pause after which the last release waited */

/* A dynamic method is freed after a collection has found it dead, so no later record points at it.
 * One wait therefore serves all up to the next pause. */
static __always_inline bool must_wait_to_release(__u64 cookie)
{
    __u64 *last = &released_in[target_of(cookie)];
    const struct collector_state *collector = collector_of(cookie);

    if (!collector || collector->pauses == *last)
        return false;
    *last = collector->pauses;
    return true;
}

SEC("uprobe.s")
int on_unload(void *registers)
{
    __u64 cookie = bpf_get_attach_cookie(registers);
    const struct probe_point *point = point_of(cookie);
    bool is_release = point && point->role == PROBE_RELEASE;
    struct record_header record = header_of(is_release ? RECORD_RELEASE : RECORD_UNLOAD,
                                            sizeof(record), cookie, bpf_ktime_get_ns());

    if (is_release && !must_wait_to_release(cookie))
        return 0;
    if (!send(&record, sizeof(record), BPF_RB_FORCE_WAKEUP) ||
        !hold_until(&handled_ns[target_of(cookie)], record.time_ns))
        has_overtaken[target_of(cookie)] = true;
    return 0;
}
