/* Holds the threads of a launch for their tracer, the recorder: see user/record/launch.h. */
#include "hold.bpf.h"

#define SIGURG 23

/* A thread has gone on to start a process without being traced. */
volatile bool has_missed_fork;

/* Apart from the shared ring, so that a waiting thread is not behind megabytes of samples. */
struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 64 << 10);
} forks SEC(".maps");

static __always_inline bool is_traced(void)
{
    return *(volatile unsigned *)&bpf_get_current_task_btf()->ptrace;
}

static long is_wait_over(__u32 spin UNUSED, void *hold)
{
    return is_traced() || !hold_goes_on(hold);
}

/* A thread that is not traced waits until it is, so that its child will be. */
static __always_inline void wait_for_tracer(__u64 cookie)
{
    struct record_header record = header_of(RECORD_OWN, sizeof(record), cookie, bpf_ktime_get_ns());
    struct hold hold;

    if (is_traced())
        return;
    if (!bpf_ringbuf_output(&forks, &record, sizeof(record), BPF_RB_FORCE_WAKEUP) &&
        hold_begin(&hold))
        bpf_loop(MAX_SPINS, is_wait_over, &hold, 0);
    if (!is_traced())
        has_missed_fork = true;
}

SEC("uprobe.s")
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
