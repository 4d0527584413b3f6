#include "log_monitors.h"

#include "word_keys.h"

struct log_monitors {
    GHashTable *objects; /* address -> struct event_wait */
    GHashTable *waiting; /* thread -> struct event */
    uint64_t last_lock;
};

struct log_monitors *log_monitors_new(void)
{
    struct log_monitors monitors = {g_hash_table_new_full(hash_word, NULL, NULL, g_free),
                                    g_hash_table_new_full(hash_word, NULL, NULL, g_free)};

    return g_memdup2(&monitors, sizeof(monitors));
}

void log_monitors_free(struct log_monitors *monitors)
{
    g_hash_table_unref(monitors->waiting);
    g_hash_table_unref(monitors->objects);
    g_free(monitors);
}

struct event_wait log_monitors_find(struct log_monitors *monitors, uint64_t address, uint32_t type)
{
    struct event_wait *known = g_hash_table_lookup(monitors->objects, GSIZE_TO_POINTER(address));

    if (!known || (type && known->type && type != known->type)) {
        known =
            g_memdup2(&(struct event_wait){type, .lock = ++monitors->last_lock}, sizeof(*known));
        g_hash_table_insert(monitors->objects, GSIZE_TO_POINTER(address), known);
    }
    return *known;
}

void log_monitors_move(struct log_monitors *monitors, uint64_t from, uint64_t to)
{
    void *known = NULL;

    if (g_hash_table_size(monitors->objects) &&
        g_hash_table_steal_extended(monitors->objects, GSIZE_TO_POINTER(from), NULL, &known))
        g_hash_table_insert(monitors->objects, GSIZE_TO_POINTER(to), known);
}

void log_monitors_begin(struct log_monitors *monitors, const struct event *wait)
{
    g_hash_table_insert(monitors->waiting, GSIZE_TO_POINTER(event_thread(wait)),
                        g_memdup2(wait, sizeof(*wait)));
}

bool log_monitors_end(struct log_monitors *monitors, struct event *end)
{
    g_autofree struct event *wait = NULL;
    uint64_t end_ns = end->time_ns;

    if (!g_hash_table_steal_extended(monitors->waiting, GSIZE_TO_POINTER(event_thread(end)), NULL,
                                     (void **)&wait))
        return false;
    *end = *wait;
    end->wait.ns = end_ns - MIN(wait->time_ns, end_ns);
    return true;
}
