#include "memory_room.h"

#include <allocbpf/error.h>
#include <allocbpf/units.h>
#include <bpf/bpf.h>
#include <errno.h>
#include <memory.skel.h>
#include <unistd.h>

#define AVAILABLE "MemAvailable:"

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

static uint64_t room_on_machine(void)
{
    g_autofree char *text = NULL;
    const char *line =
        g_file_get_contents("/proc/meminfo", &text, NULL, NULL) ? strstr(text, AVAILABLE) : NULL;

    return line ? g_ascii_strtoull(line + strlen(AVAILABLE), NULL, 10) * KIB : UINT64_MAX;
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

    if (cause || !limits->machine_pid)
        return fail_to_read(cause ? cause : ESRCH, error);
    *room = (struct memory_room){
        at_most(memory_room_under(limits, (uint64_t)sysconf(_SC_PAGESIZE)), room_on_machine()),
        limits->machine_pid};
    return true;
}
