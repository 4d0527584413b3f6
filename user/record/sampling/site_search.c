#include "site_search.h"

#include <allocbpf/units.h>
#include <bpf/bpf.h>
#include <glib.h>
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define OBJECTS_IN_A_SEARCH 128 /* at about 15 us each */
#define FIRST_INTERVAL_NS (200 * NS_PER_MS)
#define MAX_INTERVAL_NS (3 * NS_PER_S)

struct site_search {
    struct site_search_options options;
    int event_fd, link_fd;
    uint32_t last_stack;
    uint64_t interval_ns, next_ns;
};

struct site_search *site_search_new(const struct site_search_options *options)
{
    struct site_search search = {*options, -1, -1, .interval_ns = FIRST_INTERVAL_NS};

    return g_memdup2(&search, sizeof(search));
}

static void end_search(struct site_search *search)
{
    if (search->link_fd >= 0)
        close(search->link_fd);
    if (search->event_fd >= 0)
        close(search->event_fd);
    search->link_fd = search->event_fd = -1;
}

void site_search_free(struct site_search *search)
{
    if (!search)
        return;
    end_search(search);
    g_free(search);
}

void site_search_start(struct site_search *search, uint32_t tid, uint64_t pointer_address)
{
    struct perf_event_attr watchpoint = {
        .type = PERF_TYPE_BREAKPOINT,
        .size = sizeof(watchpoint),
        .sample_period = 1,
        .disabled = 1,
        .exclude_kernel = 1,
        .exclude_hv = 1,
        .bp_type = HW_BREAKPOINT_W,
        .bp_addr = pointer_address,
        .bp_len = HW_BREAKPOINT_LEN_8,
    };
    struct bpf_link_create_opts link = {
        .sz = sizeof(link),
        .perf_event.bpf_cookie = (uint64_t)search->options.target * MAX_SITES_PER_TARGET,
    };

    if (!tid || now_ns() < search->next_ns)
        return;
    end_search(search);
    *search->options.history = (struct bump_history){0};
    search->event_fd =
        (int)syscall(SYS_perf_event_open, &watchpoint, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
    search->link_fd =
        bpf_link_create(search->options.program_fd, search->event_fd, BPF_PERF_EVENT, &link);
    /* This turns it on and sets its limit in one step. */
    if (search->link_fd >= 0)
        ioctl(search->event_fd, PERF_EVENT_IOC_REFRESH, OBJECTS_IN_A_SEARCH);
    search->next_ns = now_ns() + search->interval_ns;
    search->interval_ns = MIN(2 * search->interval_ns, MAX_INTERVAL_NS);
}

uint32_t site_search_shift(struct site_search *search, uint32_t stack)
{
    uint32_t last = search->last_stack;

    search->last_stack = stack;
    return last;
}

void site_search_tick(struct site_search *search)
{
    if (now_ns() >= search->next_ns)
        end_search(search);
}
