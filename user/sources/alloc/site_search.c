#include "site_search.h"

#include <alloc.skel.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>

#define OBJECTS_IN_A_SEARCH 128 /* at about 15 us each */
#define MAX_OBJECTS_IN_A_BUFFER 384
#define FIRST_PAUSE_NS (200 * NS_PER_MS)
#define MAX_PAUSE_NS (3 * NS_PER_S)

void site_search_init(struct site_search *search, const struct source_state *state)
{
    const struct alloc_bpf *program = state->source->program;

    *search = (struct site_search){state, &program->bss->searches[state->target->index],
                                   NO_WATCHPOINT, .pause_ns = FIRST_PAUSE_NS};
}

void site_search_clear(struct site_search *search)
{
    search->shared->wanted_after_ns = 0;
    watchpoint_close(&search->watchpoint);
}

static void start(struct site_search *search, uint32_t tid, uint64_t context, int objects)
{
    const struct source_state *state = search->state;
    const struct alloc_bpf *program = state->source->program;

    if (!tid || now_ns() < search->next_ns)
        return;
    watchpoint_close(&search->watchpoint);
    search->shared->history = (struct bump_history){0};
    /* This turns it on and sets its limit in one step. */
    if (watchpoint_open(&search->watchpoint, tid, context + state->runtime->buffer_next_offset,
                        bpf_program__fd(program->progs.on_bump), state->target->index))
        ioctl(search->watchpoint.event_fd, PERF_EVENT_IOC_REFRESH, objects);
    search->next_ns = now_ns() + search->pause_ns;
    search->pause_ns = MIN(2 * search->pause_ns, MAX_PAUSE_NS);
}

void site_search_start(struct site_search *search, uint32_t tid, uint64_t context)
{
    start(search, tid, context, OBJECTS_IN_A_SEARCH);
}

void site_search_want_thread(struct site_search *search)
{
    if (!search->shared->wanted_after_ns && now_ns() >= search->next_ns)
        search->shared->wanted_after_ns = now_ns();
}

void site_search_take_thread(struct site_search *search, const struct thread_record *record)
{
    start(search, record->header.tid, record->context, MAX_OBJECTS_IN_A_BUFFER);
    search->shared->handled_ns = MAX(search->shared->handled_ns, record->header.time_ns);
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
