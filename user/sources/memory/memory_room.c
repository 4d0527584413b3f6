#include "memory_room.h"

#include "process/proc.h"

#include <allocbpf/error.h>
#include <allocbpf/units.h>
#include <bpf/bpf.h>
#include <errno.h>
#include <memory.skel.h>
#include <unistd.h>

#define NO_LIMIT_BYTES (UINT64_C(1) << 60)

static bool fail_to_read(int cause, GError **error)
{
    return fail(error, ERROR_FAILED,
                "the limits on memory cannot be read: %s.\nSet ALLOCBPF_DEBUG=1 for libbpf's own "
                "account.",
                g_strerror(cause));
}

struct memory_bpf *memory_gauge_new(GError **error)
{
    struct memory_bpf *gauge = memory_bpf__open_and_load();

    if (!gauge)
        fail_to_read(errno, error);
    return gauge;
}

void memory_gauge_free(struct memory_bpf *gauge)
{
    memory_bpf__destroy(gauge);
}

uint64_t memory_room_under(const struct memory_limits *limits, uint64_t page_bytes)
{
    uint64_t pages = UINT64_MAX / page_bytes;

    for (uint32_t i = 0; i < MIN(limits->depth, MAX_CGROUP_DEPTH); i++) {
        const struct cgroup_pages *group = &limits->groups[i];
        uint64_t used = group->used - at_most(group->inactive_file, group->used);

        pages = at_most(pages, group->limit - at_most(used, group->limit));
    }
    return pages * page_bytes;
}

uint64_t memory_limit_under(const struct memory_limits *limits, uint64_t page_bytes)
{
    uint64_t pages = NO_LIMIT_BYTES / page_bytes;

    for (uint32_t i = 0; i < MIN(limits->depth, MAX_CGROUP_DEPTH); i++)
        pages = at_most(pages, limits->groups[i].limit);
    return pages < NO_LIMIT_BYTES / page_bytes ? pages * page_bytes : 0;
}

/* Runs the program for that one task. Returns 0 or an errno. */
static int run_for(const struct memory_bpf *program, pid_t pid)
{
    union bpf_iter_link_info scope = {.task.tid = (uint32_t)pid};
    LIBBPF_OPTS(bpf_iter_attach_opts, options, .link_info = &scope, .link_info_len = sizeof(scope));
    struct bpf_link *link = bpf_program__attach_iter(program->progs.read_limits, &options);
    int fd = link ? bpf_iter_create(bpf_link__fd(link)) : -1;
    char nothing;
    int cause = fd < 0 || read(fd, &nothing, sizeof(nothing)) < 0 ? errno : 0;

    close_if_open(fd);
    bpf_link__destroy(link);
    return cause;
}

bool memory_gauge_read(struct memory_bpf *gauge, pid_t pid, struct memory_room *room,
                       GError **error)
{
    struct memory_limits *limits = &gauge->bss->limits;

    *limits = (struct memory_limits){0};

    int cause = run_for(gauge, pid);

    if (cause || !limits->is_read)
        return fail_to_read(cause ? cause : ESRCH, error);

    uint64_t page_bytes = (uint64_t)sysconf(_SC_PAGESIZE);
    uint64_t left = memory_room_under(limits, page_bytes);
    uint64_t limit = memory_limit_under(limits, page_bytes);

    *room = (struct memory_room){at_most(left, proc_available_bytes()), limit,
                                 limit - at_most(left, limit)};
    return true;
}
