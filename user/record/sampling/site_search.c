#include "site_search.h"

#include "watchpoint.h"

#include <allocbpf/units.h>
#include <glib.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>

#define OBJECTS_IN_A_SEARCH 128 /* at about 15 us each */
#define FIRST_INTERVAL_NS (200 * NS_PER_MS)
#define MAX_INTERVAL_NS (3 * NS_PER_S)

struct site_search {
    struct site_search_options options;
    struct watchpoint watchpoint;
    uint32_t last_stack;
    uint64_t interval_ns, next_ns;
};

struct site_search *site_search_new(const struct site_search_options *options)
{
    struct site_search search = {*options, NO_WATCHPOINT, .interval_ns = FIRST_INTERVAL_NS};

    return g_memdup2(&search, sizeof(search));
}

void site_search_free(struct site_search *search)
{
    if (!search)
        return;
    watchpoint_close(&search->watchpoint);
    g_free(search);
}

void site_search_start(struct site_search *search, uint32_t tid, uint64_t pointer_address)
{
    if (!tid || now_ns() < search->next_ns)
        return;
    watchpoint_close(&search->watchpoint);
    *search->options.history = (struct bump_history){0};
    /* This turns it on and sets its limit in one step. */
    if (watchpoint_open(&search->watchpoint, tid, pointer_address, search->options.program_fd,
                        search->options.target))
        ioctl(search->watchpoint.event_fd, PERF_EVENT_IOC_REFRESH, OBJECTS_IN_A_SEARCH);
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
        watchpoint_close(&search->watchpoint);
}
