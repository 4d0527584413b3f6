/* The recorder runs this once, so that a hold can see that it has been stopped. */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

char LICENSE[] SEC("license") = "Dual MIT/GPL";

__u64 recorder_task;

SEC("syscall")
int note_recorder(void)
{
    recorder_task = bpf_get_current_task();
    return 0;
}
