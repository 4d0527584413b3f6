#include "live_set.h"

#include <glib.h>

struct entry {
    struct event event;
    unsigned age_class;
    double ages_ns; /* their sum */
};

struct live_set {
    GHashTable *set;
    GPtrArray *entries; /* it owns them */
    struct entry *last;
};

static guint hash_entry(const void *key)
{
    const struct entry *entry = key;
    const struct event *event = &entry->event;

    return (event->outcome.objects.stack * 0x9e3779b1U + event->outcome.objects.type) *
               0x85ebca6bU +
           event->tid * 31 + (guint)event->time_ns + entry->age_class;
}

static gboolean entries_equal(const void *left, const void *right)
{
    const struct entry *first = left, *second = right;
    const struct event *a = &first->event, *b = &second->event;

    return a->outcome.objects.stack == b->outcome.objects.stack &&
           a->outcome.objects.type == b->outcome.objects.type &&
           event_thread(a) == event_thread(b) && a->time_ns == b->time_ns &&
           a->outcome.outcome == b->outcome.outcome && a->outcome.was_live == b->outcome.was_live &&
           a->labels == b->labels && first->age_class == second->age_class;
}

struct live_set *live_set_new(void)
{
    struct live_set live = {g_hash_table_new(hash_entry, entries_equal),
                            g_ptr_array_new_with_free_func(g_free)};

    return g_memdup2(&live, sizeof(live));
}

void live_set_free(struct live_set *live)
{
    g_hash_table_unref(live->set);
    g_ptr_array_unref(live->entries);
    g_free(live);
}

void live_set_add(struct live_set *live, const struct event *event)
{
    struct entry key = {*event, age_class_of(event->outcome.age_ns)};
    struct entry *entry = live->last && entries_equal(live->last, &key)
                              ? live->last
                              : g_hash_table_lookup(live->set, &key);

    if (entry) {
        entry->event.outcome.objects.bytes += event->outcome.objects.bytes;
        entry->event.outcome.objects.count += event->outcome.objects.count;
        entry->event.outcome.objects.samples += event->outcome.objects.samples;
    } else {
        entry = g_memdup2(&key, sizeof(key));
        g_hash_table_add(live->set, entry);
        g_ptr_array_add(live->entries, entry);
    }
    entry->ages_ns += (double)event->outcome.age_ns * (double)event->outcome.objects.count;
    live->last = entry;
}

void live_set_flush(struct live_set *live, struct event_sink sink)
{
    for (guint i = 0; i < live->entries->len; i++) {
        struct entry *entry = live->entries->pdata[i];
        struct event_outcome *outcome = &entry->event.outcome;

        outcome->age_ns =
            (uint64_t)MIN(entry->ages_ns / (double)MAX(outcome->objects.count, 1), 9e18);
        event_emit(sink, &entry->event);
    }
    g_hash_table_remove_all(live->set);
    g_ptr_array_set_size(live->entries, 0);
    live->last = NULL;
}
