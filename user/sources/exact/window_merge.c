#include "window_merge.h"

#define OBJECTS_IN_A_CHUNK 128

/* A thread's waiting objects are a GQueue of these, so that memory goes back as they leave. */
struct chunk {
    unsigned first, end;
    struct object objects[OBJECTS_IN_A_CHUNK];
};

struct window_merge {
    struct mark_overhead *next;
    bool orders_threads;
    GHashTable *queues; /* thread -> GQueue */
    size_t objects, id_bytes;
    GArray *marks; /* struct mark, each the owner of its id */
    uint64_t horizon_ns, passed_object_ns;
    bool was_late;
};

static void queue_free(void *queue)
{
    g_queue_free_full(queue, g_free);
}

static void mark_clear(void *mark)
{
    g_free((char *)((struct mark *)mark)->id);
}

static size_t id_bytes_of(const struct mark *mark)
{
    return mark->id ? strlen(mark->id) : 0;
}

struct window_merge *window_merge_new(struct mark_overhead *next, bool orders_threads)
{
    struct window_merge *merge = g_new0(struct window_merge, 1);

    merge->next = next;
    merge->orders_threads = orders_threads;
    merge->queues = g_hash_table_new_full(NULL, NULL, NULL, queue_free);
    merge->marks = g_array_new(false, false, sizeof(struct mark));
    g_array_set_clear_func(merge->marks, mark_clear);
    return merge;
}

void window_merge_free(struct window_merge *merge)
{
    g_array_unref(merge->marks);
    g_hash_table_unref(merge->queues);
    g_free(merge);
}

static void pass_objects(struct window_merge *merge, GQueue *queue, uint64_t until_ns)
{
    for (struct chunk *chunk; queue && (chunk = g_queue_peek_head(queue));) {
        const struct object *object = &chunk->objects[chunk->first];

        if (object->time_ns > until_ns)
            return;
        merge->passed_object_ns = MAX(merge->passed_object_ns, object->time_ns);
        mark_overhead_add_object(merge->next, object);
        merge->objects--;
        if (++chunk->first == chunk->end)
            g_free(g_queue_pop_head(queue));
    }
}

static gboolean pass_to_horizon(void *thread G_GNUC_UNUSED, void *queue, void *merge)
{
    pass_objects(merge, queue, ((struct window_merge *)merge)->horizon_ns);
    return g_queue_is_empty(queue);
}

static void pass_all_threads(struct window_merge *merge, uint64_t until_ns)
{
    merge->horizon_ns = until_ns;
    g_hash_table_foreach_remove(merge->queues, pass_to_horizon, merge);
}

static int compare_marks(const void *left, const void *right)
{
    const struct mark *a = left, *b = right;

    return (a->time_ns > b->time_ns) - (a->time_ns < b->time_ns);
}

void window_merge_settle(struct window_merge *merge, uint64_t horizon_ns)
{
    guint passed = 0;

    g_array_sort(merge->marks, compare_marks); /* stable */
    for (; passed < merge->marks->len; passed++) {
        const struct mark *mark = &g_array_index(merge->marks, struct mark, passed);

        if (mark->time_ns > horizon_ns)
            break;
        if (merge->orders_threads)
            pass_all_threads(merge, mark->time_ns);
        else
            pass_objects(merge, g_hash_table_lookup(merge->queues, GUINT_TO_POINTER(mark->thread)),
                         mark->time_ns);
        mark_overhead_add_mark(merge->next, mark);
        merge->id_bytes -= id_bytes_of(mark);
    }
    g_array_remove_range(merge->marks, 0, passed);
    pass_all_threads(merge, horizon_ns);
}

static void find_oldest(void *thread G_GNUC_UNUSED, void *queue, void *time)
{
    const struct chunk *chunk = g_queue_peek_head(queue);
    uint64_t *oldest_ns = time;

    if (chunk)
        *oldest_ns = MIN(*oldest_ns, chunk->objects[chunk->first].time_ns);
}

void window_merge_add_object(struct window_merge *merge, const struct object *object)
{
    GQueue *queue = g_hash_table_lookup(merge->queues, GUINT_TO_POINTER(object->thread));

    if (!queue) {
        queue = g_queue_new();
        g_hash_table_insert(merge->queues, GUINT_TO_POINTER(object->thread), queue);
    }

    struct chunk *chunk = g_queue_peek_tail(queue);

    if (!chunk || chunk->end == OBJECTS_IN_A_CHUNK) {
        chunk = g_new0(struct chunk, 1);
        g_queue_push_tail(queue, chunk);
    }
    chunk->objects[chunk->end++] = *object;
    if (++merge->objects < MAX_WAITING_OBJECTS)
        return;

    uint64_t oldest_ns = object->time_ns;

    g_hash_table_foreach(merge->queues, find_oldest, &oldest_ns);
    window_merge_settle(merge, oldest_ns + (object->time_ns - oldest_ns) / 2);
}

void window_merge_add_mark(struct window_merge *merge, const struct mark *mark)
{
    struct mark copy = *mark;

    copy.id = g_strdup(mark->id);
    merge->was_late |= mark->time_ns < merge->passed_object_ns;
    g_array_append_val(merge->marks, copy);
    merge->id_bytes += id_bytes_of(mark);
    if (merge->marks->len < MAX_WAITING_MARKS && merge->id_bytes < MAX_WAITING_ID_BYTES)
        return;
    merge->was_late = true; /* their objects may be yet to come */
    window_merge_settle(merge, UINT64_MAX);
}

bool window_merge_was_late(const struct window_merge *merge)
{
    return merge->was_late;
}
