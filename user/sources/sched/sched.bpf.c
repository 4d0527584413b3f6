/* What the scheduler does with the targets' threads. Every switch on the machine comes by here, so
 * others' are turned away first. See docs/internals/scheduler.md. */
#include "sched.bpf.h"
#include "collector.bpf.h"

#define IS_EXITING 0x4       /* PF_EXITING */
#define IS_UNINTERRUPTIBLE 2 /* TASK_UNINTERRUPTIBLE */

MAP(HASH, MAX_TARGETS, __u32, __u32) targets SEC(".maps"); /* by PID */

/* A task's process and thread, as the recorder sees them, in one word. */
__noinline __u64 nested_ids_of(__u64 address)
{
    const struct task_struct *task = (const void *)address;
    long level = level_for(task);

    return (__u64)tid_at(BPF_CORE_READ(task, group_leader), level) << 32 | tid_at(task, level);
}

static __always_inline __u64 ids_of(const struct task_struct *task)
{
    const struct task_struct *held = task;
    __u64 address = 0;

    if (!settings.pid_namespace)
        return (__u64)task->tgid << 32 | (__u32)task->pid;
    bpf_probe_read_kernel(&address, sizeof(address), &held); /* as a number, for the verifier */
    return nested_ids_of(address);
}

/* Returns false for a task that is no target's. */
static __always_inline bool begin(struct sched_record *record, const struct task_struct *task,
                                  enum sched_step step)
{
    __u64 ids = ids_of(task);
    __u32 pid = ids >> 32;
    const __u32 *target = bpf_map_lookup_elem(&targets, &pid);

    if (!target || (step != SCHED_EXIT && task->flags & IS_EXITING))
        return false;
    *record = (struct sched_record){
        header_for(RECORD_SCHED, SHORT_BYTES, *target, (__u32)ids, bpf_ktime_get_ns()), step,
        .ran_ns = task->se.sum_exec_runtime};
    return true;
}

static __always_inline __u16 own_syscall(void)
{
    __u64 number = read_register(user_registers(), REG_SYSCALL);

    return number < NO_SYSCALL ? number : NO_SYSCALL;
}

__noinline int send_with_stack(struct sched_record *record)
{
    if (!record)
        return 0;
    if (!needs_raw_stack(record))
        return send(record, SHORT_BYTES, wakeup());
    record->header.record_bytes = sizeof(*record);
    return send_with_copy(record, sizeof(*record), BPF_RB_FORCE_WAKEUP);
}

static __always_inline void send_block(struct sched_record *record, unsigned state)
{
    const struct collector_state *collector =
        collector_of((__u64)record->header.target * MAX_POINTS_PER_TARGET);

    record->is_paused = collector && collector->is_paused;
    record->is_on_disk = (state & IS_UNINTERRUPTIBLE) != 0;
    record->syscall = own_syscall();
    send_with_stack(record);
}

/* Its arguments: whether the task is preempted, that task, the next, and the first one's state. */
SEC("tp_btf/sched_switch")
int on_switch(const __u64 *arguments)
{
    unsigned state = (bool)arguments[0] ? 0 : (unsigned)arguments[3];
    struct sched_record record;

    if ((state || sched.has_run_queue) &&
        begin(&record, (const void *)arguments[1], state ? SCHED_BLOCK : SCHED_YIELD)) {
        if (state)
            send_block(&record, state);
        else
            send(&record, SHORT_BYTES, wakeup());
    }
    if (begin(&record, (const void *)arguments[2], SCHED_RUN)) {
        record.cpu = bpf_get_smp_processor_id();
        send(&record, SHORT_BYTES, wakeup());
    }
    return 0;
}

static __always_inline int send_wake(const struct task_struct *task)
{
    struct sched_record record;

    if (!begin(&record, task, SCHED_WAKE))
        return 0;
    record.waker = (__u32)ids_of(bpf_get_current_task_btf());
    record.syscall = own_syscall();
    send(&record, SHORT_BYTES, wakeup());
    return 0;
}

/* Unlike sched_wakeup, it always runs in the waker. */
SEC("tp_btf/sched_waking")
int on_waking(const __u64 *arguments)
{
    return send_wake((const void *)arguments[0]);
}

SEC("tp_btf/sched_wakeup_new")
int on_new_thread(const __u64 *arguments)
{
    return send_wake((const void *)arguments[0]);
}

SEC("tp_btf/sched_process_exit")
int on_thread_exit(const __u64 *arguments)
{
    struct sched_record record;

    if (!begin(&record, (const void *)arguments[0], SCHED_EXIT))
        return 0;
    record.header.record_bytes = sizeof(record);
    bpf_get_current_comm(record.name, sizeof(record.name));
    send(&record, sizeof(record), wakeup());
    return 0;
}
