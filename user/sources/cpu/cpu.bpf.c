/* CPU samples: at each tick of a CPU's clock, the stacks of the thread that it runs. */
#include "cpu_records.h"
#include "flow.bpf.h"

#include <linux/bpf_perf_event.h>

#define KERNEL_THREAD 0x00200000 /* PF_KTHREAD */
#define MAX_GENERATIONS 64
#define YOUNG_NS (2ULL * 1000 * 1000 * 1000)

struct cpu_scope scope;

/* A record is too large for a program's stack. */
MAP(PERCPU_ARRAY, 1, __u32, struct cpu_record) scratch SEC(".maps");

__noinline int descends_from(__u32 ancestor, long level)
{
    const struct task_struct *task = (void *)bpf_get_current_task();

    /* A snapshot's tracer is the recorder's one child whose end sends no signal. */
    if (!BPF_CORE_READ(task, group_leader, exit_signal) &&
        tid_at(BPF_CORE_READ(task, real_parent, group_leader), level) == ancestor)
        return false;
#pragma clang loop unroll(disable)
    for (int generation = 0; generation < MAX_GENERATIONS; generation++) {
        task = BPF_CORE_READ(task, real_parent, group_leader);

        __u32 pid = tid_at(task, level);

        if (pid == ancestor || !pid)
            return pid != 0;
    }
    return false;
}

/* A young process may be gone in a moment, and its names with it. Others can wait for the
 * recorder's next tick, which is cheaper than waking it for each sample. */
__noinline int send_sample(const struct cpu_record *record)
{
    __u64 age_ns = bpf_ktime_get_ns() - bpf_get_current_task_btf()->group_leader->start_time;
    bool is_urgent =
        age_ns < YOUNG_NS || bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) > RING_BYTES / 8;

    return record && send_with_copy(record, sizeof(*record),
                                    is_urgent ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
}

static __always_inline void add_user_stack(struct cpu_record *record, struct task_struct *task)
{
    /* An exec moves the stack twice, and sets the code's start just before the second time. */
    bool has_program = !(task->flags & KERNEL_THREAD) && task->mm->start_code;

    record->stack_start = has_program ? task->mm->start_stack : 0;
    record->registers = record->stack_start ? user_stack_registers() : (struct stack_registers){0};
    if (record->registers.pc)
        select_stack(&record->header, record->registers.sp);
}

SEC("perf_event")
int on_tick(struct bpf_perf_event_data *event)
{
    struct task_struct *task = bpf_get_current_task_btf();
    long level = recorders_level();
    __u32 pid = tid_at(task->group_leader, level), zero = 0;
    struct cpu_record *record = bpf_map_lookup_elem(&scratch, &zero);

    if (!pid || !record || (scope.pid && pid != scope.pid) ||
        (scope.ancestor && !descends_from(scope.ancestor, level)))
        return 0;

    long kernel_bytes =
        bpf_get_stack(event, record->kernel_frames, sizeof(record->kernel_frames), 0);

    record->header =
        header_for(RECORD_CPU, sizeof(*record), NO_TARGET, tid_at(task, level), bpf_ktime_get_ns());
    record->pid = pid;
    record->start_ns = task->group_leader->start_boottime;
    record->kernel_depth = kernel_bytes > 0 ? (__u64)kernel_bytes / sizeof(__u64) : 0;
    bpf_get_current_comm(record->thread_name, sizeof(record->thread_name));
    BPF_CORE_READ_STR_INTO(&record->process_name, task, group_leader, comm);
    add_user_stack(record, task);
    if (record->registers.pc)
        send_flow(&record->header);
    send_sample(record);
    return 0;
}

struct kernel_lookup lookup;
static const char name_format[] SEC(".rodata.format") = "%ps";

/* The recorder runs this for each new address. Reading /proc/kallsyms would take as much CPU time
 * as minutes of sampling do, and would miss code that is loaded later. */
SEC("syscall")
int name_kernel_code(void *unused UNUSED)
{
    __u64 address = lookup.address;

    bpf_snprintf(lookup.name, sizeof(lookup.name), name_format, &address, sizeof(address));
    return 0;
}
