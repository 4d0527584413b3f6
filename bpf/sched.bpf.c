/* What the scheduler does with the targets' threads, and their waits for monitors. Every switch on
 * the machine comes by here, so others' are turned away first. See docs/timeline.md. */
#include "collector.bpf.h"
#include "stack.bpf.h"
#include "walk.bpf.h"

#include <stddef.h>

#define IS_EXITING 0x4       /* PF_EXITING */
#define IS_UNINTERRUPTIBLE 2 /* TASK_UNINTERRUPTIBLE */
#define CPU_SYSCALL 15       /* orig_rax, among the registers */
#define SHORT_BYTES offsetof(struct sched_record, lock)
#define MIDDLE_BYTES offsetof(struct sched_record, pc)
#define LOCK_TAG_MASK 3ULL
#define TYPE_TAG_MASK 7ULL

struct lesson_seeds seeds[MAX_TARGETS];
bool has_timeline; /* else only blocking and its end matter */

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, MAX_TARGETS);
    __type(key, __u32); /* a PID */
    __type(value, __u32);
} targets SEC(".maps");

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
        {RECORD_SCHED, *target, (__u32)ids, bpf_ktime_get_ns(), .record_bytes = SHORT_BYTES},
        step,
        .ran_ns = task->se.sum_exec_runtime};
    return true;
}

/* The reader also comes by itself, and waking it is a switch too. */
static __always_inline __u64 wakeup(void)
{
    return bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) > RING_BYTES / 16 ? BPF_RB_FORCE_WAKEUP
                                                                         : BPF_RB_NO_WAKEUP;
}

static __always_inline __u16 own_syscall(void)
{
    __u64 number = read_register((void *)bpf_task_pt_regs(bpf_get_current_task_btf()), CPU_SYSCALL);

    return number < NO_SYSCALL ? number : NO_SYSCALL;
}

/* Raw stacks leave half of the ring to the rest. */
__noinline int send_with_stack(struct sched_record *record)
{
    if (!record)
        return 0;

    void *registers = (void *)bpf_task_pt_regs(bpf_get_current_task_btf());
    __u64 target = record->header.target;

    barrier_var(target);
    record->pc = read_register(registers, REG_PC);
    record->sp = read_register(registers, REG_SP);
    record->bp = read_register(registers, REG_FP);
    record->site = walk_stack(&seeds[target % MAX_TARGETS], record->pc, record->sp, record->bp);
    if (record->site || bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) > RING_BYTES / 2) {
        record->header.record_bytes = MIDDLE_BYTES;
        return send(record, MIDDLE_BYTES, wakeup());
    }
    record->header.record_bytes = sizeof(*record);
    select_stack(&record->header, record->sp);
    return send_with_copy(record, sizeof(*record), BPF_RB_FORCE_WAKEUP);
}

static __always_inline void send_block(struct sched_record *record, unsigned state)
{
    const struct collector_state *collector =
        collector_of((__u64)record->header.target * MAX_SITES_PER_TARGET);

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

    if ((state || has_timeline) &&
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
    record.header.record_bytes = MIDDLE_BYTES;
    bpf_get_current_comm(record.name, sizeof(record.name));
    send(&record, MIDDLE_BYTES, wakeup());
    return 0;
}

SEC("uprobe")
int on_monitor(void *registers)
{
    __u64 cookie = bpf_get_attach_cookie(registers);
    const struct probe_site *site = site_of(cookie);
    const struct task_struct *task = bpf_get_current_task_btf();
    struct sched_record record = {header_of(RECORD_SCHED, SHORT_BYTES, cookie, bpf_ktime_get_ns()),
                                  SCHED_ACQUIRE, .ran_ns = task->se.sum_exec_runtime};

    if (!site)
        return 0;
    if (!read_argument(registers, &site->is_beginning)) {
        send(&record, SHORT_BYTES, wakeup());
        return 0;
    }
    record.step = SCHED_CONTEND;
    record.lock = read_argument(registers, &site->subject) & ~LOCK_TAG_MASK;
    record.type_handle = read_argument(registers, &site->type) & ~TYPE_TAG_MASK;
    send_with_stack(&record);
    return 0;
}
