/* Polls where each target's memory is, on one thread for all. See docs/memory.md. */
#include "memory_room.h"
#include "residency.h"
#include "source.h"

#include <allocbpf/error.h>

#define SHARE_FOR_MEMORY_POLLS 0.05
#define LEAST_REST_NS NS_PER_S
#define SAVED_NS (20 * NS_PER_S) /* of its budget, so that a short recording has a few readings */

struct poller {
    GThreadPool *pool;
    struct memory_bpf *gauge; /* NULL if the kernel cannot load it */
};

struct memory_state {
    struct source_state base;
    GAsyncQueue *answers;
    uint64_t limit_bytes, gauged_ns;
    bool is_asked; /* and until the answer, the rest is the poller's */

    const struct runtime *runtime;
    struct heap_reader *reader;
    bool has_no_reader, is_read;
    struct event event;
    uint64_t next_ns, paid_until_ns;
};

static void take_reading(struct memory_state *state)
{
    uint64_t cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    double share = state->base.context->config->overhead_percent / 100 * SHARE_FOR_MEMORY_POLLS *
                   state->base.target->share;
    g_autoptr(GError) error = NULL;

    if (state->runtime && !state->reader && !state->has_no_reader) {
        state->reader = state->runtime->ops->open_heap(state->runtime, &error);
        state->has_no_reader = error && error->code != ERROR_STARTING;
        cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    }
    state->event = (struct event){EVENT_MEMORY, state->base.pid, state->base.pid, now_ns()};
    state->is_read =
        residency_read(state->base.target->process, state->reader, &state->event.memory);
    cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns;
    state->paid_until_ns =
        MAX(state->paid_until_ns, state->event.time_ns) + (uint64_t)((double)cpu_ns / share);
    state->next_ns = MAX(state->paid_until_ns - MIN(SAVED_NS, state->paid_until_ns),
                         state->is_read ? state->event.time_ns + LEAST_REST_NS : 0);
}

static void serve(void *pointer, void *unused G_GNUC_UNUSED)
{
    struct memory_state *state = pointer;

    take_reading(state);
    g_async_queue_push(state->answers, state);
}

static void setup(struct source *source)
{
    *(struct poller *)source->shared =
        (struct poller){g_thread_pool_new(serve, NULL, 1, false, NULL), memory_gauge_new(NULL)};
}

static void clear(struct source *source)
{
    struct poller *poller = source->shared;

    g_thread_pool_free(poller->pool, false, true);
    memory_gauge_free(poller->gauge);
}

static bool arm(void *pointer, GError **error G_GNUC_UNUSED)
{
    ((struct memory_state *)pointer)->answers = g_async_queue_new();
    return true;
}

/* Each segment must have the limit, and a trigger may be waiting for its use to rise. */
static bool is_limit_watched(const struct memory_state *state)
{
    return state->limit_bytes && state->base.context->config->is_segmented;
}

static void read_limit(struct memory_state *state, uint64_t time_ns)
{
    const struct poller *poller = state->base.source->shared;
    struct memory_room room = {0};

    state->gauged_ns = now_ns();
    if (!poller->gauge || !memory_gauge_read(poller->gauge, state->base.target->pid, &room, NULL))
        return;
    if (room.limit_bytes != state->limit_bytes || is_limit_watched(state))
        event_emit(state->base.sink,
                   &(struct event){EVENT_MEMORY_LIMIT, state->base.pid, state->base.pid, time_ns,
                                   .limit_bytes = room.limit_bytes, .used_bytes = room.used_bytes});
    state->limit_bytes = room.limit_bytes;
}

static void emit(struct memory_state *state)
{
    state->is_asked = false;
    if (!state->is_read)
        return;
    read_limit(state, state->event.time_ns);
    event_emit(state->base.sink, &state->event);
}

static void tick(void *pointer)
{
    struct memory_state *state = pointer;

    if (state->is_asked && g_async_queue_try_pop(state->answers))
        emit(state);
    if (is_limit_watched(state) && now_ns() - state->gauged_ns >= LEAST_REST_NS)
        read_limit(state, now_ns());
    if (state->is_asked || now_ns() < state->next_ns)
        return;
    state->is_asked = true;
    state->runtime = state->base.target->runtime;
    g_thread_pool_push(((struct poller *)state->base.source->shared)->pool, state, NULL);
}

static void flush(void *pointer, bool is_last)
{
    struct memory_state *state = pointer;

    if (!is_last)
        return;
    if (state->is_asked && g_async_queue_pop(state->answers))
        emit(state);
    if (process_is_gone(state->base.target->process))
        return;
    state->runtime = state->base.target->runtime;
    take_reading(state);
    emit(state);
}

static void release(void *pointer)
{
    struct memory_state *state = pointer;

    heap_reader_free(state->reader);
    g_async_queue_unref(state->answers);
}

const struct source_ops memory_source = {
    .modes = ALL_MODES,
    .allows_delay = true,
    .shared_bytes = sizeof(struct poller),
    .setup = setup,
    .clear = clear,
    .state_bytes = sizeof(struct memory_state),
    .arm = arm,
    .tick = tick,
    .rest = source_can_rest,
    .flush = flush,
    .release = release,
};
