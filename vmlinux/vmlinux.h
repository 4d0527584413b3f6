/* The kernel types that the BPF programs read, with only the fields that they use. libbpf finds
 * the real offsets in the running kernel's BTF (CO-RE). */
#pragma once

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct ns_common {
    unsigned int inum;
};

struct pid_namespace {
    struct ns_common ns;
};

struct upid {
    int nr;
    struct pid_namespace *ns;
};

struct pid {
    unsigned int level;
    struct upid numbers[1];
};

struct mm_struct {
    unsigned long start_code, start_stack;
};

struct thread_struct {
    unsigned long fsbase;
};

struct sched_entity {
    unsigned long long sum_exec_runtime;
};

struct signal_struct {
    int group_exit_code;
    struct mm_struct *oom_mm;
};

struct task_struct {
    struct signal_struct *signal;
    struct sched_entity se;
    struct files_struct *files;
    unsigned long nvcsw, nivcsw;
    struct mm_struct *mm;
    unsigned int __state, flags, ptrace;
    int pid, tgid;
    int exit_signal;
    struct task_struct *group_leader, *real_parent;
    char comm[16];
    unsigned long long start_time, start_boottime;
    struct pid *thread_pid;
    struct thread_struct thread;
};

struct bpf_iter_meta {
    struct seq_file *seq;
};

struct bpf_iter__task {
    struct bpf_iter_meta *meta;
    struct task_struct *task;
};

#pragma clang attribute pop
