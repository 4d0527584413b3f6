#include "lanes.h"

#include "saturate.h"
#include "word_keys.h"

#define FIRST_GRAIN_NS 1000

struct lanes *lanes_new(void)
{
    struct lanes lanes = {
        g_hash_table_new_full(hash_word, NULL, NULL, (GDestroyNotify)g_array_unref),
        g_hash_table_new_full(hash_word, NULL, NULL, (GDestroyNotify)g_array_unref),
        g_array_new(false, false, sizeof(struct lane_window)), .next_join = MAX_LANE_PIECES};

    return g_memdup2(&lanes, sizeof(lanes));
}

void lanes_free(struct lanes *lanes)
{
    if (!lanes)
        return;
    g_array_unref(lanes->windows);
    g_hash_table_unref(lanes->cores);
    g_hash_table_unref(lanes->threads);
    g_free(lanes);
}

static uint64_t blocked_ns(const struct lane_piece *piece)
{
    return saturating_span(piece->running_ns + piece->runnable_ns, piece->ns);
}

static void join(struct lane_piece *first, const struct lane_piece *next, bool is_mixed)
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

static bool is_small(const struct lanes *lanes, const struct lane_piece *first,
                     const struct lane_piece *next)
{
    return first->ns + next->ns <= lanes->grain_ns;
}

static void coarsen(void *key, void *lane, void *pointer)
{
    struct lanes *lanes = pointer;
    GArray *array = lane;
    struct lane_piece *pieces = (void *)array->data;
    guint kept = 1;

    (void)key;
    for (guint i = 1; i < array->len; i++) {
        if (is_small(lanes, &pieces[kept - 1], &pieces[i]))
            join(&pieces[kept - 1], &pieces[i], true);
        else
            pieces[kept++] = pieces[i];
    }
    lanes->pieces -= array->len - kept;
    g_array_set_size(array, kept);
}

/* With very many lanes, each keeps one piece. */
static void make_room(struct lanes *lanes)
{
    uint64_t least = g_hash_table_size(lanes->threads) + g_hash_table_size(lanes->cores);

    while (lanes->pieces > MAX(MAX_LANE_PIECES * 3UL / 4, 2 * least) &&
           lanes->grain_ns < INT64_MAX / 2) {
        lanes->grain_ns = MAX(2 * lanes->grain_ns, FIRST_GRAIN_NS);
        g_hash_table_foreach(lanes->threads, coarsen, lanes);
        g_hash_table_foreach(lanes->cores, coarsen, lanes);
    }
    lanes->next_join = MAX(MAX_LANE_PIECES, lanes->pieces / 4 * 5);
}

void lanes_add_span(struct lanes *lanes, const struct event *event)
{
    const struct event_span *span = &event->span;
    GHashTable *all = span->state == SPAN_CORE ? lanes->cores : lanes->threads;
    void *key = GSIZE_TO_POINTER(span->state == SPAN_CORE ? span->cpu : event_thread(event));
    GArray *lane = g_hash_table_lookup(all, key);
    struct lane_piece *last = lane ? &g_array_index(lane, struct lane_piece, lane->len - 1) : NULL;
    struct lane_piece piece = {event->time_ns,
                               span->ns,
                               span->state == SPAN_RUNNING ? span->ns : span->busy_ns,
                               span->state == SPAN_RUNNABLE ? span->ns : 0,
                               span->cpu,
                               span->stack,
                               span->waker,
                               span->state};

    if (last && span->is_continued && !last->is_mixed && last->state == piece.state) {
        join(last, &piece, false);
    } else if (last && is_small(lanes, last, &piece)) {
        join(last, &piece, true);
    } else {
        if (!lane)
            g_hash_table_insert(all, key, lane = g_array_new(false, false, sizeof(piece)));
        g_array_append_val(lane, piece);
        if (++lanes->pieces > lanes->next_join)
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
