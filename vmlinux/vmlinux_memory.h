/* As vmlinux.h, and in its place, for the program that reads memory cgroups. */
#pragma once

enum cgroup_subsys_id {
    memory_cgrp_id,
};

enum node_stat_item {
    NR_INACTIVE_FILE,
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

typedef struct {
    long long counter;
} atomic_long_t;

struct page_counter {
    atomic_long_t usage;
    unsigned long high, max;
};

struct cgroup_subsys_state {
    struct cgroup_subsys_state *parent;
};

struct memcg_vmstats {
    long state[1];
};

struct mem_cgroup {
    struct cgroup_subsys_state css; /* its first member */
    struct page_counter memory;
    struct memcg_vmstats *vmstats;
};

struct css_set {
    struct cgroup_subsys_state *subsys[1];
};

struct task_struct {
    int tgid;
    struct css_set *cgroups;
};

struct bpf_iter__task {
    struct task_struct *task;
};

#pragma clang attribute pop
