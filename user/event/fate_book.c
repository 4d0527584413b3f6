#include "fate_book.h"

#include <glib.h>

struct entry {
    struct event event;
    unsigned age_class;
    double ages_ns; /* their sum */
};

struct fate_book {
    GHashTable *set;
    GPtrArray *entries; /* it owns them */
    struct entry *last;
};

static guint hash_entry(const void *key)
{
    const struct entry *entry = key;
    const struct event *event = &entry->event;

    return (event->fate.objects.stack * 0x9e3779b1U + event->fate.objects.type) * 0x85ebca6bU +
           event->tid * 31 + (guint)event->time_ns + entry->age_class;
}

static gboolean entries_equal(const void *left, const void *right)
{
    const struct entry *first = left, *second = right;
    const struct event *a = &first->event, *b = &second->event;

    return a->fate.objects.stack == b->fate.objects.stack &&
           a->fate.objects.type == b->fate.objects.type && event_thread(a) == event_thread(b) &&
           a->time_ns == b->time_ns && a->fate.fate == b->fate.fate &&
           a->fate.was_live == b->fate.was_live && first->age_class == second->age_class;
}

struct fate_book *fate_book_new(void)
{
    struct fate_book book = {g_hash_table_new(hash_entry, entries_equal),
                             g_ptr_array_new_with_free_func(g_free)};

    return g_memdup2(&book, sizeof(book));
}

void fate_book_free(struct fate_book *book)
{
    g_hash_table_unref(book->set);
    g_ptr_array_unref(book->entries);
    g_free(book);
}

void fate_book_add(struct fate_book *book, const struct event *event)
{
    struct entry key = {*event, age_class_of(event->fate.age_ns)};
    struct entry *entry = book->last && entries_equal(book->last, &key)
                              ? book->last
                              : g_hash_table_lookup(book->set, &key);

    if (entry) {
        entry->event.fate.objects.bytes += event->fate.objects.bytes;
        entry->event.fate.objects.count += event->fate.objects.count;
        entry->event.fate.objects.samples += event->fate.objects.samples;
    } else {
        entry = g_memdup2(&key, sizeof(key));
        g_hash_table_add(book->set, entry);
        g_ptr_array_add(book->entries, entry);
    }
    entry->ages_ns += (double)event->fate.age_ns * (double)event->fate.objects.count;
    book->last = entry;
}

void fate_book_flush(struct fate_book *book, struct event_sink sink)
{
    for (guint i = 0; i < book->entries->len; i++) {
        struct entry *entry = book->entries->pdata[i];
        struct event_fate *fate = &entry->event.fate;

        fate->age_ns = (uint64_t)MIN(entry->ages_ns / (double)MAX(fate->objects.count, 1), 9e18);
        event_emit(sink, &entry->event);
    }
    g_hash_table_remove_all(book->set);
    g_ptr_array_set_size(book->entries, 0);
    book->last = NULL;
}
