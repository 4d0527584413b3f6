#include "labels.h"

#include <glib.h>

struct label_table {
    struct name_table *names;
    label_mask wanted;
    GPtrArray *sets; /* struct labels, by id */
    GHashTable *ids; /* one of those -> its id */
    GArray *logged;  /* the id that events have for a set -> ours for its wanted part */
};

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
        ARENA_KEEP(arena, g_array_new(false, true, sizeof(uint32_t)), g_array_unref)};

    intern(&table, &(struct labels){0});
    return ARENA_COPY(arena, table);
}

void label_table_define(struct label_table *table, const struct event_labels *set)
{
    struct labels labels = {0};

    for (int label = 0; label < LABEL_COUNT; label++) {
        if (table->wanted & 1U << label && *set->values[label])
            labels.values[label] = name_table_intern(table->names, set->values[label]);
    }

    uint32_t id = intern(table, &labels);

    if (id) {
        g_array_set_size(table->logged, MAX(table->logged->len, set->id + 1));
        g_array_index(table->logged, uint32_t, set->id) = id;
    }
}

uint32_t labels_of_event(struct label_table *table, const struct event *event)
{
    const GArray *logged = table->logged;
    uint32_t id = event->labels < logged->len ? g_array_index(logged, uint32_t, event->labels) : 0;

    return table->wanted & 1U << LABEL_THREAD ? labels_with_thread(table, id, event->tid) : id;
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
