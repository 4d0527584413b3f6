/* The time between two polls goes half to what each of them saw. A thread is unwound again only
 * if it has run. */
#include "blocked_source.h"

#include "busy_cores.h"
#include "poll_pace.h"
#include "pool_workers.h"
#include "registry.h"
#include "sleep_points.h"
#include "thread_reader.h"
#include "word_keys.h"

#include <blocked.skel.h>

#define FRESH_NS NS_PER_MS
#define MOST_COPIES 128 /* in one poll, since a hold may be waiting for this thread */
#define STALL_NS NS_PER_S

struct thread {
    struct thread_reading reading; /* of the sleep that `point` is of */
    struct sleep_point point;
    struct blocked_thread seen; /* at the last poll; all zeros if it was not blocked */
    uint64_t pauses;            /* of the GC, when that was read */
    uint64_t counted_ns;        /* its time is accounted for up to here */
    uint64_t poll;              /* the last that saw it */
    bool is_known;              /* else it is awake, or has not been unwound */
    bool is_told;               /* this sleep is in a sum */
    bool lacks_flow;
    GBytes *stack; /* during the poll that unwinds it */
    GArray *sums;  /* struct event, since the last flush. May be NULL */
};

struct blocked_state {
    struct source_state base;
    struct bpf_link *reader;
    struct sleep_points *points;
    GHashTable *threads;      /* id -> struct thread */
    GArray *readings, *later; /* struct thread_reading */
    GPtrArray *copied;        /* struct thread, those with a stack */
    GArray *blocked;          /* struct blocked_thread */
    uint32_t blocked_workers;
    guint first; /* the reading at which the next poll begins */
    uint64_t polls, polled_ns;

    guint timer;
    struct poll_pace pace;
    bool is_warm; /* each thread has been unwound once, which is a cost of attaching */
    struct busy_cores cores;
};

SOURCE_PROGRAM(blocked_bpf)

static void free_thread(void *pointer)
{
    struct thread *thread = pointer;

    g_clear_pointer(&thread->sums, g_array_unref);
    g_free(thread);
}

static struct thread *thread_of(struct blocked_state *state, const struct thread_reading *reading)
{
    struct thread *thread = find_or_add_word(state->threads, reading->tid, sizeof(*thread));

    thread->counted_ns = thread->counted_ns ? thread->counted_ns : state->polled_ns;
    thread->poll = state->polls;
    return thread;
}

static struct collector_state collector_now(const struct blocked_state *state)
{
    return uprobes_collector(state->base.context->uprobes, state->base.target->index);
}

/* Copies the thread's stack if it is to be unwound. */
static void look_at(struct blocked_state *state, const struct thread_reading *reading,
                    const struct collector_state *collector)
{
    struct thread *thread = thread_of(state, reading);
    bool is_same = thread->is_known && is_same_sleep(&thread->reading, reading);
    bool is_stale =
        thread->lacks_flow || (thread->point.flow.request && thread->pauses != collector->pauses);

    thread->is_told &= is_same;
    thread->is_known = reading->is_asleep;
    if (!reading->is_asleep || (is_same && (!is_stale || collector->is_paused)))
        return;
    thread->reading = *reading;
    thread->stack = sleep_points_copy_stack(state->points, reading);
    g_ptr_array_add(state->copied, thread);
}

/* A thread that woke while its stack was copied is left to the next poll. Unwinding takes far
 * longer, so one that wakes during that only loses what was read of the heap. */
static void unwind_copies(struct blocked_state *state, const struct collector_state *collector)
{
    bool has_read_heap = false;

    thread_reader_read(state->reader, state->later);
    target_advance(state->base.target);
    for (guint i = 0; i < state->copied->len; i++) {
        struct thread *thread = state->copied->pdata[i];

        thread->is_known = thread_has_slept_on(&thread->reading, state->later);
        if (!thread->is_known)
            continue;
        thread->point =
            sleep_point_of(state->points, &thread->reading, thread->stack, !collector->is_paused);
        thread->pauses = collector->pauses;
        thread->lacks_flow = collector->is_paused && !thread->point.is_idle;
        has_read_heap |= !collector->is_paused && !thread->point.is_idle;
    }
    if (!has_read_heap || !(state->base.modes & MODE_ASYNC))
        return;

    bool has_moved = collector_now(state).pauses != collector->pauses;

    thread_reader_read(state->reader, state->later);
    for (guint i = 0; i < state->copied->len; i++) {
        struct thread *thread = state->copied->pdata[i];

        thread->lacks_flow = thread->is_known && !thread->point.is_idle &&
                             (has_moved || !thread_has_slept_on(&thread->reading, state->later));
        if (thread->lacks_flow)
            thread->point = sleep_point_of(state->points, &thread->reading, thread->stack, false);
    }
}

/* Gives the thread's time up to `end_ns` to where it was last seen blocked, if it was. */
static void add_time(const struct blocked_state *state, struct thread *thread, uint64_t end_ns,
                     bool is_continued)
{
    const struct blocked_thread *blocked = &thread->seen;
    struct event event = {EVENT_BLOCKED,
                          state->base.pid,
                          blocked->tid,
                          thread->counted_ns,
                          .span = {blocked->state, .stack = blocked->stack, .is_continued = true},
                          .labels = blocked->flow.labels};
    struct event *sum = NULL;

    thread->counted_ns = end_ns;
    if (!blocked->tid || !(state->base.modes & MODE_REQUESTS))
        return;
    if (!thread->sums)
        thread->sums = g_array_new(false, false, sizeof(event));
    for (guint i = 0; i < thread->sums->len && !sum; i++) {
        struct event *each = &g_array_index(thread->sums, struct event, i);

        if (each->span.stack == event.span.stack && each->span.state == event.span.state &&
            each->labels == event.labels)
            sum = each;
    }
    if (!sum) {
        g_array_append_val(thread->sums, event);
        sum = &g_array_index(thread->sums, struct event, thread->sums->len - 1);
    }
    sum->span.ns += end_ns - event.time_ns;
    sum->span.is_continued &= is_continued;
}

static void count(struct blocked_state *state, const struct thread_reading *reading, bool is_paused,
                  uint64_t time_ns)
{
    struct thread *thread = thread_of(state, reading);

    add_time(state, thread, thread->counted_ns + (time_ns - thread->counted_ns) / 2, true);
    thread->seen = (struct blocked_thread){0};
    if (thread->is_known && !thread->point.is_idle) {
        thread->seen =
            (struct blocked_thread){reading->tid, sleep_reason(&thread->point, reading, is_paused),
                                    thread->point.block.stack, thread->point.flow};
        g_array_append_val(state->blocked, thread->seen);
        state->blocked_workers +=
            thread->seen.state != SPAN_COLLECTION && thread_is_pool_worker(reading->name);
    }
    add_time(state, thread, time_ns, thread->is_told);
    thread->is_told = thread->seen.tid;
}

static uint64_t mean_interval_ns(struct blocked_state *state)
{
    double share = state->base.context->config->overhead_percent / 100 * SHARE_FOR_THREAD_POLLS;

    return poll_pace_mean_ns(&state->pace, busy_cores_own_share(&state->cores, share, now_ns()));
}

static const struct thread_reading *nth_reading(const struct blocked_state *state, guint n)
{
    return &g_array_index(state->readings, struct thread_reading,
                          (state->first + n) % state->readings->len);
}

/* If allocbpf was suspended, only a thread that has slept on is known for that time. */
static void skip_stall(struct blocked_state *state, uint64_t time_ns)
{
    uint64_t interval_ns = mean_interval_ns(state);

    if (time_ns - state->polled_ns < 2 * interval_ns + STALL_NS)
        return;
    state->polled_ns = time_ns - interval_ns;
    for (guint n = 0; n < state->readings->len; n++) {
        struct thread *thread = thread_of(state, nth_reading(state, n));

        if (!is_same_sleep(&thread->reading, nth_reading(state, n)))
            thread->counted_ns = state->polled_ns;
    }
}

/* With too many threads to unwind at once, the rest are left to the next poll, with their time. */
static void poll_threads(struct blocked_state *state)
{
    uint64_t time_ns = now_ns(), cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    struct collector_state collector = collector_now(state);
    guint looked = 0;

    state->polls++;
    thread_reader_read(state->reader, state->readings);
    skip_stall(state, time_ns);
    for (; looked < state->readings->len && state->copied->len < MOST_COPIES; looked++)
        look_at(state, nth_reading(state, looked), &collector);
    if (state->copied->len)
        unwind_copies(state, &collector);
    while (state->copied->len)
        g_bytes_unref(
            ((struct thread *)g_ptr_array_steal_index(state->copied, state->copied->len - 1))
                ->stack);

    bool is_late = looked < state->readings->len;

    g_array_set_size(state->blocked, 0);
    state->blocked_workers = 0;
    for (guint n = 0; n < state->readings->len; n++) {
        const struct thread_reading *reading = nth_reading(state, n);
        const struct thread *thread = thread_of(state, reading);

        if (reading->is_asleep ? thread->is_known && is_same_sleep(&thread->reading, reading)
                               : n < looked)
            count(state, reading, collector.is_paused, time_ns);
    }
    state->first = is_late ? (state->first + looked) % state->readings->len : 0;
    state->polled_ns = time_ns;
    if (state->is_warm)
        poll_pace_charge(&state->pace, clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns);
    state->is_warm |= !is_late || state->polls > state->readings->len / MOST_COPIES;
}

static gboolean on_timer(void *pointer);

/* The jitter keeps polls out of step with the program's own timers. */
static void plan_poll(struct blocked_state *state)
{
    double wait_ns = (double)mean_interval_ns(state) * g_random_double_range(0.5, 1.5);

    g_clear_handle_id(&state->timer, g_source_remove);
    state->timer = g_timeout_add((guint)(wait_ns / NS_PER_MS + 0.5), on_timer, state);
}

static gboolean on_timer(void *pointer)
{
    poll_threads(pointer);
    plan_poll(pointer);
    return G_SOURCE_REMOVE;
}

const GArray *blocked_threads_now(const struct source_state *peer)
{
    struct blocked_state *state = source_peer(peer, &blocked_source);

    if (state->timer && now_ns() - state->polled_ns >= FRESH_NS)
        on_timer(state);
    return state->blocked;
}

uint32_t blocked_workers(const struct source_state *peer)
{
    return ((const struct blocked_state *)source_peer(peer, &blocked_source))->blocked_workers;
}

static bool arm(void *pointer, GError **error)
{
    struct blocked_state *state = pointer;

    state->points = sleep_points_new(&state->base);
    state->threads = g_hash_table_new_full(hash_word, NULL, NULL, free_thread);
    state->readings = g_array_new(false, false, sizeof(struct thread_reading));
    state->later = g_array_new(false, false, sizeof(struct thread_reading));
    state->blocked = g_array_new(false, false, sizeof(struct blocked_thread));
    state->copied = g_ptr_array_new();
    state->polled_ns = now_ns();
    state->cores = busy_cores_of(state->base.target);

    /* With --timeline alone it only counts blocked workers, for .NET's pool. */
    if (!(state->base.modes & MODE_REQUESTS) && state->base.runtime->ops->kind != RUNTIME_CORECLR)
        return true;
    state->reader = thread_reader_new(state->base.source->program, state->base.target->pid, error);
    if (state->reader)
        plan_poll(state);
    return state->reader;
}

static gboolean flush_thread(void *tid G_GNUC_UNUSED, void *value, void *pointer)
{
    struct blocked_state *state = pointer;
    struct thread *thread = value;

    if (thread->sums)
        registry_name_thread(state->base.context->registry, state->base.target, thread->reading.tid,
                             thread->reading.name, 0);
    for (guint i = 0; thread->sums && i < thread->sums->len; i++)
        event_emit(state->base.sink, &g_array_index(thread->sums, struct event, i));
    g_clear_pointer(&thread->sums, g_array_unref);
    return thread->poll + 2 < state->polls; /* one poll may miss a thread that lives */
}

static void flush(void *pointer, bool is_last G_GNUC_UNUSED)
{
    g_hash_table_foreach_remove(((struct blocked_state *)pointer)->threads, flush_thread, pointer);
}

static void disarm(void *pointer)
{
    struct blocked_state *state = pointer;

    if (state->timer)
        poll_threads(state);
    g_clear_handle_id(&state->timer, g_source_remove);
}

static void release(void *pointer)
{
    struct blocked_state *state = pointer;

    g_clear_handle_id(&state->timer, g_source_remove);
    bpf_link__destroy(state->reader);
    g_array_unref(state->blocked);
    g_ptr_array_unref(state->copied);
    g_array_unref(state->later);
    g_array_unref(state->readings);
    g_hash_table_unref(state->threads);
    sleep_points_free(state->points);
}

const struct source_ops blocked_source = {
    .modes = MODE_REQUESTS | MODE_TIMELINE,
    .allows_delay = true,
    .open = open_program,
    .finders = &sleep_point_finders,
    .state_bytes = sizeof(struct blocked_state),
    .arm = arm,
    .flush = flush,
    .disarm = disarm,
    .release = release,
};
