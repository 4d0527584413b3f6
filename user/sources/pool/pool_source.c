/* Polls the thread pool's counts. See docs/blocked.md. */
#include "blocked/blocked_source.h"
#include "blocked/poll_pace.h"
#include "busy_cores.h"
#include "pool_reader.h"

#define LONGEST_REST_NS NS_PER_S

struct pool_state {
    struct source_state base;
    struct pool_reader *reader; /* NULL on Mono */
    struct poll_pace pace;
    struct busy_cores cores;
    uint64_t next_ns;
};

static bool arm(void *pointer, GError **error G_GNUC_UNUSED)
{
    struct pool_state *state = pointer;

    state->cores = busy_cores_of(state->base.target);
    state->reader = pool_reader_new(state->base.runtime->managed, state->base.target->process);
    return true;
}

/* A GC moves the objects that are read. */
static bool read_between_pauses(const struct pool_state *state, struct event_pool *pool)
{
    const struct uprobes *uprobes = state->base.context->uprobes;
    unsigned target = state->base.target->index;
    struct collector_state before = uprobes_collector(uprobes, target);

    return !before.is_paused && pool_reader_read(state->reader, pool) &&
           uprobes_collector(uprobes, target).pauses == before.pauses;
}

static void tick(void *pointer)
{
    struct pool_state *state = pointer;
    struct event event = {EVENT_POOL, state->base.pid, state->base.pid, now_ns()};
    double share = state->base.context->config->overhead_percent / 100 * SHARE_FOR_POOL_POLLS;

    if (!state->reader || event.time_ns < state->next_ns)
        return;

    uint64_t cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    double own_share = busy_cores_own_share(&state->cores, share, event.time_ns);
    bool is_read = read_between_pauses(state, &event.pool);

    poll_pace_charge(&state->pace, clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns);
    /* Ticks come at their own times, so what one is late by is left for the next. */
    state->next_ns = MAX(state->next_ns, event.time_ns - LONGEST_REST_NS) +
                     at_most(poll_pace_mean_ns(&state->pace, own_share), LONGEST_REST_NS);
    event.pool.blocked = MIN(blocked_workers(&state->base), event.pool.working);
    if (is_read)
        event_emit(state->base.sink, &event);
}

static void release(void *state)
{
    pool_reader_free(((struct pool_state *)state)->reader);
}

const struct source_ops pool_source = {
    .modes = MODE_REQUESTS | MODE_TIMELINE,
    .uses = &blocked_source,
    .allows_delay = true,
    .state_bytes = sizeof(struct pool_state),
    .arm = arm,
    .tick = tick,
    .release = release,
};
