/* How each target ends. Only its parent can ask the kernel that. */
#include "crash_records.h"
#include "probe.bpf.h"

MAP(HASH, MAX_TARGETS, __u32, struct process_fate) fates SEC(".maps"); /* by PID */

SEC("tp_btf/sched_process_exit")
int on_thread_exit(const __u64 *arguments UNUSED)
{
    const struct task_struct *task = (void *)bpf_get_current_task();
    __u32 signal = BPF_CORE_READ(task, signal, group_exit_code) & SIGNAL_MASK;
    __u32 pid = signal ? current_pid() : 0;
    struct process_fate *fate = pid ? bpf_map_lookup_elem(&fates, &pid) : NULL;

    if (fate)
        *fate = (struct process_fate){signal, BPF_CORE_READ(task, signal, oom_mm) != NULL};
    return 0;
}
