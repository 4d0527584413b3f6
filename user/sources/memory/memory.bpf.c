/* Every memory limit on a task. The files of cgroups would not do: a cgroup namespace hides the
 * groups above a container, and a container need not have them mounted. */
#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "memory_limits.h"
#include <vmlinux_memory.h>

char LICENSE[] SEC("license") = "Dual MIT/GPL";

struct memory_limits limits;

static __always_inline const struct mem_cgroup *memory_group_of(const struct task_struct *task)
{
    const char *set = (const char *)BPF_CORE_READ(task, cgroups);
    const struct mem_cgroup *group = NULL;
    __u64 index = bpf_core_enum_value(enum cgroup_subsys_id, memory_cgrp_id);

    bpf_probe_read_kernel(&group, sizeof(void *),
                          set + bpf_core_field_offset(struct css_set, subsys) +
                              index * sizeof(void *));
    return group;
}

/* A group's statistics include its descendants'. The counts of the LRU lists come first in them. */
static __always_inline long inactive_file_pages(const struct mem_cgroup *group)
{
    const char *statistics = (const char *)BPF_CORE_READ(group, vmstats);
    __u64 index = bpf_core_enum_value(enum node_stat_item, NR_INACTIVE_FILE);
    long pages = 0;

    bpf_probe_read_kernel(&pages, sizeof(pages),
                          statistics + bpf_core_field_offset(struct memcg_vmstats, state) +
                              index * sizeof(pages));
    return pages > 0 ? pages : 0;
}

SEC("iter/task")
int read_limits(struct bpf_iter__task *context)
{
    const struct task_struct *task = context->task;

    if (!task)
        return 0;
    limits.is_read = 1;
    if (!bpf_core_enum_value_exists(enum cgroup_subsys_id, memory_cgrp_id))
        return 0;

    const struct mem_cgroup *group = memory_group_of(task);

    for (__u32 depth = 0; depth < MAX_CGROUP_DEPTH && group; depth++) {
        /* Past `high` a process is throttled, and past `max` it is killed. */
        __u64 high = BPF_CORE_READ(group, memory.high), max = BPF_CORE_READ(group, memory.max);

        limits.groups[depth] = (struct cgroup_pages){high < max ? high : max,
                                                     BPF_CORE_READ(group, memory.usage.counter),
                                                     inactive_file_pages(group)};
        limits.depth = depth + 1;
        group = (const void *)BPF_CORE_READ(group, css.parent);
    }
    return 0;
}
