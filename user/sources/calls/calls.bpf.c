/* The hooks that our agents fire for --calls, and how long their threads are off the CPU. */
#include "calls_records.h"
#include "hold.bpf.h"
#include "usdt_arguments.bpf.h"

#include <allocbpf/hooks.h>
#include <linux/ptrace.h>

#define MAX_READINGS 3

/* By the kernel's own ids. */
MAP(HASH, MAX_CALLING_THREADS, __u32, struct call_thread) threads SEC(".maps");

static __always_inline struct call_thread *thread_with(__u32 id)
{
    return bpf_map_lookup_elem(&threads, &id);
}

/* As in struct call_thread. The kernel counts a switch just before it tells of it. */
static __always_inline __u64 switches_of(const struct task_struct *task, bool is_on_core)
{
    return 2 * (task->nvcsw + task->nivcsw) - !is_on_core;
}

static __always_inline void note_switch(struct call_thread *thread, const struct task_struct *task,
                                        bool is_on_core, bool is_now)
{
    __u64 switches = switches_of(task, is_on_core);
    __u64 ran_ns = task->se.sum_exec_runtime - thread->ran_ns;
    __u64 time_ns = bpf_ktime_get_ns(), passed_ns = time_ns - thread->switched_ns;

    /* A kernel does not always tell of a switch. Then the scheduler's own count says how much of
     * the time was on a core. It is not used otherwise, since it lags by up to a tick. */
    if (!is_now || switches != thread->switches + 1)
        thread->off_ns += passed_ns > ran_ns ? passed_ns - ran_ns : 0;
    else if (is_on_core)
        thread->off_ns += passed_ns;
    thread->switched_ns = time_ns;
    thread->switches = switches;
    thread->ran_ns += ran_ns;
}

struct moment {
    __u64 time_ns, off_ns;
};

/* For the current thread, which may be preempted between any two of these reads. */
static __always_inline struct moment moment_of(struct call_thread *thread)
{
    const struct task_struct *task = bpf_get_current_task_btf();
    const volatile __u64 *off_ns = &thread->off_ns;
    struct moment moment = {0};

    for (int i = 0; i < MAX_READINGS; i++) {
        __u64 switches = switches_of(task, true);

        barrier();
        if (thread->switches < switches)
            note_switch(thread, task, true, false);
        moment.off_ns = *off_ns;
        moment.time_ns = bpf_ktime_get_ns();
        if (switches == switches_of(task, true))
            break;
    }
    return moment;
}

static __always_inline __u64 time_on_core_ns(struct call_thread *thread)
{
    struct moment now = moment_of(thread);

    return now.time_ns - now.off_ns;
}

/* The reader comes by itself. Waking it would make one hook cost far more than the others. */
static __always_inline void send_step(struct call_thread *thread, __u64 step, __u64 method,
                                      __u64 sp)
{
    struct moment now = moment_of(thread);
    struct call_record record = {
        header_for(RECORD_CALL, sizeof(record), thread->target, thread->tid, now.time_ns),
        step,
        method,
        sp,
        now.off_ns,
        thread->held_ns};

    send(&record, sizeof(record), BPF_RB_NO_WAKEUP);
}

SEC("uprobe.s")
int on_hook(struct pt_regs *registers)
{
    __u32 id = (__u32)bpf_get_current_pid_tgid();
    struct call_thread *thread = thread_with(id);
    long step = 0, method = 0;

    if (!usdt_argument(registers, 0, &step)) /* it is there only for its trap */
        return 0;
    if (!thread) {
        const struct task_struct *task = bpf_get_current_task_btf();
        struct call_thread first = {
            .target = target_of(bpf_get_attach_cookie(registers)),
            .tid = current_tid(),
            .switched_ns = bpf_ktime_get_ns(),
            .switches = switches_of(task, true),
            .ran_ns = task->se.sum_exec_runtime,
        };

        bpf_map_update_elem(&threads, &id, &first, BPF_ANY);
        thread = thread_with(id);
    }
    if (!thread) {
        count_lost();
        return 0;
    }
    if (bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) >= ROOMY_BYTES) {
        __u64 before_ns = time_on_core_ns(thread);

        hold_for_room();
        wait_for_room(sizeof(struct call_record), MAX_WAIT_NS);
        thread->held_ns += time_on_core_ns(thread) - before_ns;
    }
    usdt_argument(registers, 1, &method);
    send_step(thread, step, method, REGISTER(registers, REG_SP));
    return 0;
}

/* Its arguments: whether the task is preempted, that task, and the next. */
SEC("tp_btf/sched_switch")
int on_switch(const __u64 *arguments)
{
    const struct task_struct *last = (const void *)arguments[1], *next = (const void *)arguments[2];
    struct call_thread *leaving = thread_with(last->pid), *coming = thread_with(next->pid);

    if (leaving)
        note_switch(leaving, last, false, true);
    if (coming)
        note_switch(coming, next, true, true);
    return 0;
}

static __always_inline int end_thread(__u32 id)
{
    struct call_thread *thread = thread_with(id);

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
