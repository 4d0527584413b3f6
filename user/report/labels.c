#include "labels.h"

#include <glib.h>

/* A set as events have it. */
struct logged {
    uint32_t wanted, route; /* our ids for those parts of it */
    char *trace;            /* or NULL. It is not interned, since its id will be used again */
};

struct label_table {
    struct name_table *names;
    label_mask wanted;
    GPtrArray *sets; /* struct labels, by id */
    GHashTable *ids; /* one of those -> its id */
    GArray *logged;  /* struct logged, by the id that events have */
    uint64_t wanted_traces;
};

static void clear_logged(void *logged)
{
    g_free(((struct logged *)logged)->trace);
}

static guint hash_labels(const void *pointer)
{
    const struct labels *labels = pointer;
    guint hash = (guint)labels->tid;

    for (int label = 0; label < LABEL_COUNT; label++)
        hash = hash * 0x9e3779b1U + g_direct_hash(labels->values[label]);
    return hash;
}

static gboolean labels_equal(const void *left, const void *right)
{
    return !memcmp(left, right, sizeof(struct labels));
}

static uint32_t intern(struct label_table *table, const struct labels *labels)
{
    void *id = NULL;

    if (!g_hash_table_lookup_extended(table->ids, labels, NULL, &id)) {
        struct labels *copy = g_memdup2(labels, sizeof(*labels));

        id = GUINT_TO_POINTER(table->sets->len);
        g_ptr_array_add(table->sets, copy);
        g_hash_table_insert(table->ids, copy, id);
    }
    return GPOINTER_TO_UINT(id);
}

struct label_table *label_table_new(Arena *arena, struct name_table *names, label_mask wanted)
{
    struct label_table table = {
        names, wanted, ARENA_KEEP(arena, g_ptr_array_new_with_free_func(g_free), g_ptr_array_unref),
        ARENA_KEEP(arena, g_hash_table_new(hash_labels, labels_equal), g_hash_table_unref),
        ARENA_KEEP(arena, g_array_new(false, true, sizeof(struct logged)), g_array_unref)};

    g_array_set_clear_func(table.logged, clear_logged);
    g_array_set_size(table.logged, 1);
    intern(&table, &(struct labels){0});
    return ARENA_COPY(arena, table);
}

void label_table_want(struct label_table *table, label_mask more)
{
    table->wanted |= more;
}

bool label_table_lacks_traces(const struct label_table *table)
{
    return table->wanted_traces > MAX_WANTED_TRACES;
}

static uint32_t intern_part(struct label_table *table, const struct event_labels *set,
                            label_mask part)
{
    struct labels labels = {0};

    for (int label = 0; label < LABEL_COUNT; label++) {
        if (part & 1U << label && *set->values[label])
            labels.values[label] = name_table_intern(table->names, set->values[label]);
    }
    return intern(table, &labels);
}

void label_table_define(struct label_table *table, const struct event_labels *set)
{
    const char *trace = set->values[LABEL_TRACE];

    table->wanted_traces += table->wanted & 1U << LABEL_TRACE && *trace;
    g_array_set_size(table->logged, MAX(table->logged->len, set->id + 1));

    struct logged *logged = &g_array_index(table->logged, struct logged, set->id);
    label_mask left_out = (label_mask)label_table_lacks_traces(table) << LABEL_TRACE;

    clear_logged(logged);
    *logged = (struct logged){intern_part(table, set, table->wanted & ~left_out),
                              intern_part(table, set, 1U << LABEL_ROUTE),
                              *trace ? g_strdup(trace) : NULL};
}

static const struct logged *logged_of(const struct label_table *table, const struct event *event)
{
    return &g_array_index(table->logged, struct logged,
                          event->labels < table->logged->len ? event->labels : 0);
}

static uint32_t with_wanted_thread(struct label_table *table, uint32_t id, uint32_t tid)
{
    return table->wanted & 1U << LABEL_THREAD ? labels_with_thread(table, id, tid) : id;
}

uint32_t labels_of_event(struct label_table *table, const struct event *event)
{
    return with_wanted_thread(table, logged_of(table, event)->wanted, event->tid);
}

uint32_t labels_route_of_event(struct label_table *table, const struct event *event)
{
    return with_wanted_thread(table, logged_of(table, event)->route, event->tid);
}

const char *labels_trace_of_event(const struct label_table *table, const struct event *event)
{
    const char *trace = logged_of(table, event)->trace;

    return trace ? trace : "";
}

uint32_t labels_with_thread(struct label_table *table, uint32_t id, uint32_t tid)
{
    struct labels labels = *labels_at(table, id);

    labels.tid = tid;
    return intern(table, &labels);
}

uint32_t labels_with(struct label_table *table, uint32_t id, enum label label, const char *value)
{
    struct labels labels = *labels_at(table, id);

    labels.values[label] = value;
    return intern(table, &labels);
}

const struct labels *labels_at(const struct label_table *table, uint32_t id)
{
    return table->sets->pdata[id];
}
