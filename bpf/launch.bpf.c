/* Holds the threads of a launch for their tracer, the recorder: see user/record/launch.h. */
#include "probe.bpf.h"

#define SIGURG 23
#define MAX_WAIT_NS (250ULL * 1000 * 1000)

/* Apart from the shared ring, so that a waiting thread is not behind megabytes of samples. */
struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 64 << 10);
} forks SEC(".maps");

static long is_wait_over(__u32 spin, void *record)
{
    (void)spin;
    return *(volatile unsigned *)&bpf_get_current_task_btf()->ptrace ||
           bpf_ktime_get_ns() - ((const struct record_header *)record)->time_ns > MAX_WAIT_NS;
}

/* A thread that is not traced waits until it is, so that its child will be. The wait is a bounded
 * spin: it ends by itself whatever has become of the recorder. */
static __always_inline void wait_for_tracer(__u64 cookie)
{
    struct record_header record =
        header_of(RECORD_FORK, sizeof(record), cookie, bpf_ktime_get_ns());

    if (!is_wait_over(0, &record) &&
        !bpf_ringbuf_output(&forks, &record, sizeof(record), BPF_RB_FORCE_WAKEUP))
        bpf_loop(MAX_SPINS, is_wait_over, &record, 0);
}

SEC("uprobe")
int on_launch_step(void *registers)
{
    __u64 cookie = bpf_get_attach_cookie(registers);

    /* SIGURG halts a traced thread, and is ignored if the tracer has died. */
    if (cookie >> COOKIE_ARMING_SHIFT == PROBE_LOADER)
        bpf_send_signal_thread(SIGURG);
    else
        wait_for_tracer(cookie);
    return 0;
}
