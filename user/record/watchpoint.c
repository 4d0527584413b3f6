#include "watchpoint.h"

#include <allocbpf/cleanup.h>
#include <allocbpf/records.h>
#include <bpf/bpf.h>
#include <errno.h>
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

static int open_event(uint32_t tid, uint64_t address)
{
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_BREAKPOINT,
        .size = sizeof(attributes),
        .sample_period = 1,
        .disabled = 1,
        .exclude_kernel = 1,
        .exclude_hv = 1,
        .bp_type = HW_BREAKPOINT_W,
        .bp_addr = address,
        .bp_len = HW_BREAKPOINT_LEN_8,
    };

    return (int)syscall(SYS_perf_event_open, &attributes, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

bool watchpoint_open(struct watchpoint *watchpoint, uint32_t tid, uint64_t address, int program_fd,
                     unsigned target)
{
    struct bpf_link_create_opts link = {
        .sz = sizeof(link),
        .perf_event.bpf_cookie = (uint64_t)target * MAX_POINTS_PER_TARGET,
    };

    *watchpoint = (struct watchpoint){open_event(tid, address), -1};
    if (watchpoint->event_fd >= 0)
        watchpoint->link_fd =
            bpf_link_create(program_fd, watchpoint->event_fd, BPF_PERF_EVENT, &link);
    if (watchpoint->link_fd >= 0)
        return true;

    int cause = errno;

    watchpoint_close(watchpoint);
    errno = cause;
    return false;
}

void watchpoint_close(struct watchpoint *watchpoint)
{
    close_if_open(watchpoint->link_fd);
    close_if_open(watchpoint->event_fd);
    *watchpoint = NO_WATCHPOINT;
}

uint64_t watchpoint_stop(const struct watchpoint *watchpoint)
{
    uint64_t hits = 0;

    ioctl(watchpoint->event_fd, PERF_EVENT_IOC_DISABLE, 0);
    return read(watchpoint->event_fd, &hits, sizeof(hits)) == sizeof(hits) ? hits : 0;
}

int watchpoints_prepare(void)
{
    static volatile uint64_t word;
    struct watchpoint own = {open_event(0, (uintptr_t)&word), -1};

    ioctl(own.event_fd, PERF_EVENT_IOC_ENABLE, 0);
    word = 1;
    if (watchpoint_stop(&own) != 1)
        watchpoint_close(&own);
    return own.event_fd;
}

bool watchpoints_work(void)
{
    int fd = watchpoints_prepare();

    close_if_open(fd);
    return fd >= 0;
}
