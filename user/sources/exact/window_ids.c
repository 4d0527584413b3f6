#include "window_ids.h"

#include <allocbpf/units.h>
#include <glib.h>

/* Ids that are serial numbers will by then have passed the limit, and never reach the log. */
#define FIRST_FLUSH_NS (10 * NS_PER_S)

struct window_ids {
    uint32_t pid;
    struct event_sink sink;
    GHashTable *counts; /* id -> the uint64_t since the last flush. NULL past the limit */
    uint64_t first_ns;
};

struct window_ids *window_ids_new(uint32_t pid, struct event_sink sink)
{
    struct window_ids ids = {pid, sink,
                             g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free)};

    return g_memdup2(&ids, sizeof(ids));
}

void window_ids_free(struct window_ids *ids)
{
    g_clear_pointer(&ids->counts, g_hash_table_unref);
    g_free(ids);
}

void window_ids_add(struct window_ids *ids, const char *id)
{
    uint64_t *count = ids->counts ? g_hash_table_lookup(ids->counts, id) : NULL;

    ids->first_ns = ids->first_ns ? ids->first_ns : now_ns();
    if (count)
        ++*count;
    else if (ids->counts && g_hash_table_size(ids->counts) < MAX_LISTED_WINDOW_IDS)
        g_hash_table_insert(ids->counts, g_strdup(id), g_memdup2(&(uint64_t){1}, sizeof(*count)));
    else
        g_clear_pointer(&ids->counts, g_hash_table_unref);
}

static void flush_id(void *id, void *value, void *context)
{
    const struct window_ids *ids = context;
    uint64_t *count = value;

    if (*count)
        event_emit(ids->sink, &(struct event){EVENT_WINDOW_ID, ids->pid, .time_ns = now_ns(),
                                              .window_id = {id, *count}});
    *count = 0;
}

void window_ids_flush(struct window_ids *ids, bool is_last)
{
    if (ids->counts && (is_last || now_ns() - ids->first_ns >= FIRST_FLUSH_NS))
        g_hash_table_foreach(ids->counts, flush_id, ids);
}
