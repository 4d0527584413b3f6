#include "watchpoint.h"

#include "process/proc.h"

#include <allocbpf/cleanup.h>
#include <allocbpf/records.h>
#include <allocbpf/units.h>
#include <bpf/bpf.h>
#include <errno.h>
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#define SEARCHES_FOR_THREADS 4
#define USUAL_HIT_NS 10000
#define BATCHES 4
#define HITS_IN_A_BATCH 8

struct breakpoint {
    pid_t pid;
    int program_fd;
    struct perf_event_attr attributes;
    GArray *fds; /* of the threads that were there at first. Each serves those that it starts too */
};

static struct perf_event_attr attributes_for(uint32_t type, uint64_t address)
{
    return (struct perf_event_attr){
        .type = PERF_TYPE_BREAKPOINT,
        .size = sizeof(struct perf_event_attr),
        .sample_period = 1,
        .disabled = 1,
        .exclude_kernel = 1,
        .exclude_hv = 1,
        .bp_type = type,
        .bp_addr = address,
        .bp_len = HW_BREAKPOINT_LEN_8,
    };
}

static int open_with(struct perf_event_attr attributes, uint32_t tid)
{
    return (int)syscall(SYS_perf_event_open, &attributes, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

static int open_event(uint32_t tid, uint64_t address)
{
    return open_with(attributes_for(HW_BREAKPOINT_W, address), tid);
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

/* Returns how many threads were new, or -1. One that has ended needs none. */
static int add_threads(struct breakpoint *breakpoint, GHashTable *known)
{
    g_autoptr(GArray) tids = proc_threads(breakpoint->pid);
    int added = 0;

    for (guint i = 0; i < tids->len; i++) {
        uint32_t tid = g_array_index(tids, uint32_t, i);

        if (!g_hash_table_add(known, GUINT_TO_POINTER(tid)))
            continue;

        int fd = open_with(breakpoint->attributes, tid);

        if (fd >= 0)
            g_array_append_val(breakpoint->fds, fd);
        if (fd < 0 ? errno != ESRCH
                   : ioctl(fd, PERF_EVENT_IOC_SET_BPF, breakpoint->program_fd) != 0)
            return -1;
        added++;
    }
    return added;
}

struct breakpoint *breakpoint_new(pid_t pid, uint64_t address, int program_fd)
{
    struct breakpoint breakpoint = {pid, program_fd, attributes_for(HW_BREAKPOINT_X, address),
                                    g_array_new(false, false, sizeof(int))};

    breakpoint.attributes.inherit = breakpoint.attributes.inherit_thread = 1;
    breakpoint.attributes.remove_on_exec = 1;
    return g_memdup2(&breakpoint, sizeof(breakpoint));
}

void breakpoint_free(struct breakpoint *breakpoint)
{
    breakpoint_close(breakpoint);
    g_array_unref(breakpoint->fds);
    g_free(breakpoint);
}

bool breakpoint_open(struct breakpoint *breakpoint)
{
    g_autoptr(GHashTable) known = g_hash_table_new(NULL, NULL);
    int added = !breakpoint->fds->len;

    /* A thread may start another before it has got its own. */
    for (int i = 0; i < SEARCHES_FOR_THREADS && added > 0; i++)
        added = add_threads(breakpoint, known);
    if (added >= 0)
        return true;

    int cause = errno;

    breakpoint_close(breakpoint);
    errno = cause;
    return false;
}

void breakpoint_close(struct breakpoint *breakpoint)
{
    for (guint i = 0; i < breakpoint->fds->len; i++)
        close(g_array_index(breakpoint->fds, int, i));
    g_array_set_size(breakpoint->fds, 0);
    breakpoint->attributes.disabled = 1;
}

static void tell_all(struct breakpoint *breakpoint, unsigned long request, void *argument)
{
    for (guint i = 0; i < breakpoint->fds->len; i++)
        ioctl(g_array_index(breakpoint->fds, int, i), request, argument);
}

void breakpoint_set(struct breakpoint *breakpoint, bool is_enabled)
{
    if (breakpoint->attributes.disabled == is_enabled)
        tell_all(breakpoint, is_enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, NULL);
    breakpoint->attributes.disabled = !is_enabled;
}

bool breakpoint_move(struct breakpoint *breakpoint, uint64_t address)
{
    if (breakpoint->attributes.bp_addr == address)
        return false;
    breakpoint->attributes.bp_addr = address;
    tell_all(breakpoint, PERF_EVENT_IOC_MODIFY_ATTRIBUTES, &breakpoint->attributes);
    return true;
}

__attribute__((noinline)) static void trapped_function(void)
{
    __asm__ volatile("");
}

/* The quickest batch was not interrupted. */
double breakpoint_cost_ns(void)
{
    int fd = open_with(attributes_for(HW_BREAKPOINT_X, (uintptr_t)trapped_function), 0);
    void (*volatile call)(void) = trapped_function;
    uint64_t least_ns = UINT64_MAX;

    if (fd < 0)
        return USUAL_HIT_NS;
    ioctl(fd, PERF_EVENT_IOC_ENABLE, 0);
    for (int batch = 0; batch < BATCHES; batch++) {
        uint64_t start_ns = now_ns();

        for (int i = 0; i < HITS_IN_A_BATCH; i++)
            call();
        least_ns = at_most(now_ns() - start_ns, least_ns);
    }
    close(fd);
    return (double)least_ns / HITS_IN_A_BATCH;
}
