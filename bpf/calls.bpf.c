/* The hooks that our agents fire for --calls, and how long their threads are off the CPU. */
#include "hold.bpf.h"

#include <allocbpf/hooks.h>
#include <linux/ptrace.h>

#include <bpf/usdt.bpf.h>

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, MAX_CALLING_THREADS);
    __type(key, __u32); /* the kernel's own id */
    __type(value, struct call_thread);
} threads SEC(".maps");

static __always_inline struct call_thread *thread_with(__u32 id)
{
    return bpf_map_lookup_elem(&threads, &id);
}

/* The reader comes by itself. Waking it would make one hook cost far more than the others. */
static __always_inline void send_step(const struct call_thread *thread, __u64 step, __u64 method,
                                      __u64 sp)
{
    struct call_record record = {{RECORD_CALL, thread->target, thread->tid, bpf_ktime_get_ns(),
                                  .record_bytes = sizeof(record)},
                                 step,
                                 method,
                                 sp,
                                 thread->off_ns,
                                 thread->held_ns};

    send(&record, sizeof(record), BPF_RB_NO_WAKEUP);
}

SEC("usdt")
int on_hook(struct pt_regs *registers)
{
    __u32 id = (__u32)bpf_get_current_pid_tgid();
    struct call_thread *thread = thread_with(id);
    long step = 0, method = 0;

    if (bpf_usdt_arg(registers, 0, &step)) /* it is there only for its trap */
        return 0;
    if (!thread) {
        struct call_thread first = {target_of(bpf_usdt_cookie(registers)), current_tid()};

        bpf_map_update_elem(&threads, &id, &first, BPF_ANY);
        thread = thread_with(id);
    }
    if (!thread) {
        count_lost();
        return 0;
    }
    if (bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) >= ROOMY_BYTES) {
        __u64 on_ns = bpf_ktime_get_ns() - thread->off_ns;

        wait_for_room(sizeof(struct call_record), MAX_HOLD_NS);
        thread->held_ns += bpf_ktime_get_ns() - thread->off_ns - on_ns;
    }
    bpf_usdt_arg(registers, 1, &method);
    send_step(thread, step, method, registers->rsp);
    return 0;
}

/* Its arguments: whether the task is preempted, that task, and the next. */
SEC("tp_btf/sched_switch")
int on_switch(const __u64 *arguments)
{
    struct call_thread *leaving = thread_with(((const struct task_struct *)arguments[1])->pid);
    struct call_thread *coming = thread_with(((const struct task_struct *)arguments[2])->pid);

    if (leaving)
        leaving->left_ns = bpf_ktime_get_ns();
    if (coming && coming->left_ns) {
        coming->off_ns += bpf_ktime_get_ns() - coming->left_ns;
        coming->left_ns = 0;
    }
    return 0;
}

static __always_inline int end_thread(__u32 id)
{
    const struct call_thread *thread = thread_with(id);

    if (!thread)
        return 0;
    send_step(thread, HOOK_EXIT, 0, 0);
    bpf_map_delete_elem(&threads, &id);
    return 0;
}

SEC("tp_btf/sched_process_exit")
int on_thread_exit(void)
{
    return end_thread((__u32)bpf_get_current_pid_tgid());
}

/* Its second argument is the id that the thread had. */
SEC("tp_btf/sched_process_exec")
int on_exec(const __u64 *arguments)
{
    return end_thread((__u32)arguments[1]);
}
