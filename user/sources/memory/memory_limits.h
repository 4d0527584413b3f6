/* The memory cgroups of a process, as bpf/memory.bpf.c reads them. */
#pragma once

#include <linux/types.h>

#define MAX_CGROUP_DEPTH 32

struct cgroup_pages {
    __u64 limit, used;
    __u64 inactive_file; /* among the used ones; the kernel can take those back */
};

struct memory_limits {
    __u32 is_read;
    __u32 depth;
    struct cgroup_pages groups[MAX_CGROUP_DEPTH]; /* from its own up to the root */
};
_Static_assert(sizeof(struct memory_limits) == 776, "BPF and user space share this layout");
