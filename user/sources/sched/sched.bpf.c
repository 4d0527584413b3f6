/* What the scheduler does with the targets' threads. Every switch on the machine comes by here, so
 * others' are turned away first. See docs/internals/scheduler.md. */
#include "sched.bpf.h"

#include <asm/unistd.h>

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

/* After find_point. */
__noinline int send_with_stack(struct sched_record *record)
{
    if (!record)
        return 0;
    record->header.record_bytes = STACKLESS_BYTES;
    if (!needs_raw_stack(record))
        return send(record, STACKLESS_BYTES, wakeup());
    record->header.record_bytes = sizeof(*record);
    return send_with_copy(record, sizeof(*record), wakeup_for_raw(record));
}

/* 0 if there is no lock of a known type at that address. */
__noinline __u64 mark_of(__u64 target, __u64 lock)
{
    __u64 type_handle = read_word(lock) & ~TYPE_TAG_MASK;

    for (int kind = 0; kind < MARK_PATHS && type_handle; kind++) {
        const struct mark_path *path = &sched.mark_paths[target % MAX_TARGETS][kind];

        if (path->type_handle != type_handle)
            continue;
        for (int i = 0; i < MAX_MARK_LOADS && path->offsets[i]; i++)
            lock = read_word(lock + path->offsets[i]);
        return mark_in(path, lock);
    }
    return 0;
}

/* Notes which lock the thread blocks on. At a point that is new, it may be any. */
static __always_inline void note_lock(struct sched_record *record)
{
    __u32 place = record->point >> POINT_NUMBER_BITS;
    __u8 *waiting = waiting_of(record);

    *waiting = (*waiting & WAITS_AT_PROBE) | (place || !record->point ? WAITS_AT_POINT : 0);
    if (place >= PLACE_STACK)
        record->lock =
            mark_of(record->header.target,
                    read_word(record->registers.sp + (place - PLACE_STACK) * sizeof(__u64)));
    else if (place == PLACE_FUTEX || !record->point)
        record->lock = read_register(user_registers(), ARG(0));
    if (place >= PLACE_FUTEX)
        sched.is_contended[target_in(record)] = true;
}

static __always_inline void send_block(struct sched_record *record, unsigned state)
{
    const struct collector_state *collector =
        collector_of((__u64)record->header.target * MAX_POINTS_PER_TARGET);

    record->is_paused = collector && collector->is_paused;
    record->is_on_disk = (state & IS_UNINTERRUPTIBLE) != 0;
    record->syscall = own_syscall();
    find_point(record);
    if (sched.follows_holders)
        note_lock(record);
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

/* Whoever wakes the waiter for a lock has held that until now. */
static __always_inline void send_release(struct sched_record *wake, const struct task_struct *woken)
{
    const struct task_struct *task = bpf_get_current_task_btf();

    if (task->tgid != woken->tgid || task->pid == woken->pid || own_syscall() != __NR_futex)
        return;
    wake->step = SCHED_RELEASE;
    wake->woken = wake->header.tid;
    wake->header.tid = current_tid();
    find_point(wake);
    send_with_stack(wake);
}

static __always_inline int send_wake(const struct task_struct *task)
{
    struct sched_record record;

    if (!begin(&record, task, SCHED_WAKE))
        return 0;
    if (sched.has_run_queue) {
        record.waker = (__u32)ids_of(bpf_get_current_task_btf());
        record.syscall = own_syscall();
        send(&record, SHORT_BYTES, wakeup());
    }
    if (sched.follows_holders && *waiting_of(&record))
        send_release(&record, task);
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

/* Which of the running threads hold a lock shows only later, when they release it. */
SEC("perf_event")
int on_tick(void *event UNUSED)
{
    struct sched_record record;

    if (!begin(&record, bpf_get_current_task_btf(), SCHED_SAMPLE) ||
        !sched.is_contended[target_in(&record)])
        return 0;
    record.registers = user_stack_registers();
    send_with_stack(&record);
    return 0;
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
