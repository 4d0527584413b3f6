#include "site_search.h"

#include "watchpoint.h"

#include <allocbpf/units.h>
#include <glib.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>

#define OBJECTS_IN_A_SEARCH 128 /* at about 15 us each */
#define MAX_OBJECTS_IN_A_BUFFER 384
#define FIRST_PAUSE_NS (200 * NS_PER_MS)
#define MAX_PAUSE_NS (3 * NS_PER_S)

struct site_search {
    struct site_search_options options;
    struct watchpoint watchpoint;
    uint32_t last_stack;
    uint64_t pause_ns, next_ns;
};

struct site_search *site_search_new(const struct site_search_options *options)
{
    struct site_search search = {*options, NO_WATCHPOINT, .pause_ns = FIRST_PAUSE_NS};

    return g_memdup2(&search, sizeof(search));
}

void site_search_free(struct site_search *search)
{
    if (!search)
        return;
    *search->options.wanted_after_ns = 0;
    watchpoint_close(&search->watchpoint);
    g_free(search);
}

static void start(struct site_search *search, uint32_t tid, uint64_t pointer_address, int objects)
{
    if (!tid || now_ns() < search->next_ns)
        return;
    watchpoint_close(&search->watchpoint);
    *search->options.history = (struct bump_history){0};
    /* This turns it on and sets its limit in one step. */
    if (watchpoint_open(&search->watchpoint, tid, pointer_address, search->options.program_fd,
                        search->options.target))
        ioctl(search->watchpoint.event_fd, PERF_EVENT_IOC_REFRESH, objects);
    search->next_ns = now_ns() + search->pause_ns;
    search->pause_ns = MIN(2 * search->pause_ns, MAX_PAUSE_NS);
}

void site_search_start(struct site_search *search, uint32_t tid, uint64_t pointer_address)
{
    start(search, tid, pointer_address, OBJECTS_IN_A_SEARCH);
}

void site_search_want_thread(struct site_search *search)
{
    if (!*search->options.wanted_after_ns && now_ns() >= search->next_ns)
        *search->options.wanted_after_ns = now_ns();
}

void site_search_take_thread(struct site_search *search, const struct thread_record *record,
                             uint64_t pointer_address)
{
    start(search, record->header.tid, pointer_address, MAX_OBJECTS_IN_A_BUFFER);
    *search->options.handled_ns = MAX(*search->options.handled_ns, record->header.time_ns);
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
