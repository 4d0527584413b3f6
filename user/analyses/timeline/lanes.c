#include "lanes.h"

#include "saturate.h"
#include "word_keys.h"

#define FIRST_GRAIN_NS 1000

struct lanes *lanes_new(Arena *arena)
{
    struct lanes lanes = {arena_map(arena, (GDestroyNotify)g_array_unref),
                          arena_map(arena, (GDestroyNotify)g_array_unref),
                          ARENA_ROWS(arena, lane_window), .next_join = MAX_LANE_SPANS};

    return ARENA_COPY(arena, lanes);
}

static uint64_t blocked_ns(const struct lane_span *span)
{
    return saturating_span(span->running_ns + span->runnable_ns, span->ns);
}

static void join(struct lane_span *first, const struct lane_span *next, bool is_mixed)
{
    if (blocked_ns(next) > blocked_ns(first) || (!blocked_ns(first) && next->ns > first->ns))
        first->state = next->state;
    if (next->running_ns > first->running_ns)
        first->cpu = next->cpu;
    first->is_mixed |= is_mixed;
    first->stack = first->is_mixed ? STACK_EMPTY : first->stack;
    first->waker = first->is_mixed ? 0 : next->waker;
    saturating_add(&first->ns, next->ns);
    saturating_add(&first->running_ns, next->running_ns);
    saturating_add(&first->runnable_ns, next->runnable_ns);
}

static bool is_small(const struct lanes *lanes, const struct lane_span *first,
                     const struct lane_span *next)
{
    return first->ns + next->ns <= lanes->grain_ns;
}

static void coarsen(G_GNUC_UNUSED void *key, void *lane, void *pointer)
{
    struct lanes *lanes = pointer;
    GArray *array = lane;
    struct lane_span *spans = (void *)array->data;
    guint kept = 1;

    for (guint i = 1; i < array->len; i++) {
        if (is_small(lanes, &spans[kept - 1], &spans[i]))
            join(&spans[kept - 1], &spans[i], true);
        else
            spans[kept++] = spans[i];
    }
    lanes->spans -= array->len - kept;
    g_array_set_size(array, kept);
}

/* With very many lanes, each keeps one span. */
static void make_room(struct lanes *lanes)
{
    uint64_t least = g_hash_table_size(lanes->threads) + g_hash_table_size(lanes->cores);

    while (lanes->spans > MAX(MAX_LANE_SPANS * 3UL / 4, 2 * least) &&
           lanes->grain_ns < INT64_MAX / 2) {
        lanes->grain_ns = MAX(2 * lanes->grain_ns, FIRST_GRAIN_NS);
        g_hash_table_foreach(lanes->threads, coarsen, lanes);
        g_hash_table_foreach(lanes->cores, coarsen, lanes);
    }
    lanes->next_join = MAX(MAX_LANE_SPANS, lanes->spans / 4 * 5);
}

void lanes_add_span(struct lanes *lanes, const struct event *event)
{
    const struct event_span *from = &event->span;
    GHashTable *all = from->state == SPAN_CORE ? lanes->cores : lanes->threads;
    void *key = GSIZE_TO_POINTER(from->state == SPAN_CORE ? from->cpu : event_thread(event));
    GArray *lane = g_hash_table_lookup(all, key);
    struct lane_span *last = lane ? &g_array_index(lane, struct lane_span, lane->len - 1) : NULL;
    struct lane_span span = {event->time_ns,
                             from->ns,
                             from->state == SPAN_RUNNING ? from->ns : from->busy_ns,
                             from->state == SPAN_RUNNABLE ? from->ns : 0,
                             from->cpu,
                             from->stack,
                             from->waker,
                             from->state};

    if (last && from->is_continued && !last->is_mixed && last->state == span.state) {
        join(last, &span, false);
    } else if (last && is_small(lanes, last, &span)) {
        join(last, &span, true);
    } else {
        if (!lane)
            g_hash_table_insert(all, key, lane = g_array_new(false, false, sizeof(span)));
        g_array_append_val(lane, span);
        if (++lanes->spans > lanes->next_join)
            make_room(lanes);
    }
}

void lanes_add_window(struct lanes *lanes, const struct lane_window *window)
{
    lanes->has_more_windows |= lanes->windows->len == MAX_LANE_WINDOWS;
    if (!lanes->has_more_windows)
        g_array_append_vals(lanes->windows, window, 1);
}

const GArray *lane_of_thread(const struct lanes *lanes, uint32_t pid, uint32_t tid)
{
    return g_hash_table_lookup(
        lanes->threads, GSIZE_TO_POINTER(event_thread(&(struct event){.pid = pid, .tid = tid})));
}

const GArray *lane_of_core(const struct lanes *lanes, uint32_t cpu)
{
    return g_hash_table_lookup(lanes->cores, GUINT_TO_POINTER(cpu));
}
