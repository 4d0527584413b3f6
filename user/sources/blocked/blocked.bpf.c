/* Reads a process's threads when the recorder asks. Nothing runs in the process itself. */
#include "blocked_records.h"
#include "probe.bpf.h"
#include "sched/sched_records.h"

#define IS_INTERRUPTIBLE 1 /* TASK_INTERRUPTIBLE */
#define IS_UNINTERRUPTIBLE 2

SEC("iter/task")
int read_thread(struct bpf_iter__task *context)
{
    struct task_struct *task = context->task;
    const struct task_struct *held = task;
    const struct task_struct *untyped = NULL;

    if (!task || !task->mm)
        return 0;
    bpf_probe_read_kernel(&untyped, sizeof(void *), &held); /* as a number, for the verifier */

    void *registers = (void *)bpf_task_pt_regs(task);
    __u64 syscall = read_register(registers, REG_SYSCALL);
    struct thread_reading reading = {
        .tid = settings.pid_namespace ? tid_at(untyped, level_for(untyped)) : (__u32)task->pid,
        .is_asleep = (task->__state & (IS_INTERRUPTIBLE | IS_UNINTERRUPTIBLE)) != 0,
        .is_on_disk = (task->__state & IS_UNINTERRUPTIBLE) != 0,
        .syscall = syscall < NO_SYSCALL ? syscall : NO_SYSCALL,
        .switches = task->nvcsw + task->nivcsw,
        .registers = {read_register(registers, REG_PC), read_register(registers, REG_SP),
                      read_register(registers, REG_FP)},
        .thread_pointer = THREAD_POINTER(task),
        .first_frame = task->mm->start_stack,
    };

    bpf_probe_read_kernel_str(reading.name, sizeof(reading.name), task->comm);
    bpf_seq_write(context->meta->seq, &reading, sizeof(reading));
    return 0;
}
