#include "threads.h"

struct threads {
    struct name_table *names;
    GHashTable *rows; /* PID and thread id in one word -> struct thread_row */
};

struct threads *threads_new(struct name_table *names)
{
    struct threads threads = {names, g_hash_table_new_full(NULL, NULL, NULL, g_free)};

    return g_memdup2(&threads, sizeof(threads));
}

void threads_free(struct threads *threads)
{
    if (!threads)
        return;
    g_hash_table_unref(threads->rows);
    g_free(threads);
}

void threads_consume(struct threads *threads, const struct event *event)
{
    if (event->kind != EVENT_THREAD_NAME && event->kind != EVENT_CPU)
        return;

    void *key = GSIZE_TO_POINTER((uint64_t)event->pid << 32 | event->tid);
    struct thread_row *row = g_hash_table_lookup(threads->rows, key);

    if (!row) {
        row = g_memdup2(&(struct thread_row){event->pid, event->tid, NAME_UNKNOWN}, sizeof(*row));
        g_hash_table_insert(threads->rows, key, row);
    }
    if (event->kind == EVENT_CPU)
        row->samples++;
    else
        row->name = name_table_intern(threads->names, event->name.text);
}

static int compare_threads(const void *left, const void *right)
{
    const struct thread_row *a = left, *b = right;

    if (a->samples != b->samples)
        return a->samples > b->samples ? -1 : 1;
    if (a->tid != b->tid)
        return a->tid < b->tid ? -1 : 1;
    return (a->pid > b->pid) - (a->pid < b->pid);
}

GArray *threads_tabulate(const struct threads *threads)
{
    GArray *table = g_array_new(false, false, sizeof(struct thread_row));
    GHashTableIter iterator;

    g_hash_table_iter_init(&iterator, threads->rows);
    for (struct thread_row *row; g_hash_table_iter_next(&iterator, NULL, (void **)&row);) {
        if (row->samples)
            g_array_append_vals(table, row, 1);
    }
    g_array_sort(table, compare_threads);
    return table;
}
