#include "threads.h"

#include "word_keys.h"

struct thread {
    struct thread_row row;
    GHashTable *samples; /* stack -> their number; NULL if there are none */
};

struct threads {
    struct name_table *names;
    bool keeps_stacks;
    GHashTable *all; /* event_thread -> struct thread */
};

static void free_thread(void *pointer)
{
    struct thread *thread = pointer;

    g_clear_pointer(&thread->samples, g_hash_table_unref);
    g_free(thread);
}

struct threads *threads_new(struct name_table *names, bool keeps_stacks)
{
    struct threads threads = {names, keeps_stacks,
                              g_hash_table_new_full(hash_word, NULL, NULL, free_thread)};

    return g_memdup2(&threads, sizeof(threads));
}

void threads_free(struct threads *threads)
{
    if (!threads)
        return;
    g_hash_table_unref(threads->all);
    g_free(threads);
}

void threads_consume(struct threads *threads, const struct event *event)
{
    if (event->kind != EVENT_THREAD_NAME && event->kind != EVENT_CPU)
        return;

    void *key = GSIZE_TO_POINTER(event_thread(event));
    struct thread *thread = g_hash_table_lookup(threads->all, key);

    if (!thread) {
        thread =
            g_memdup2(&(struct thread){{event->pid, event->tid, NAME_UNKNOWN}}, sizeof(*thread));
        g_hash_table_insert(threads->all, key, thread);
    }
    if (event->kind == EVENT_THREAD_NAME) {
        thread->row.name = name_table_intern(threads->names, event->name.text);
        return;
    }

    void *stack = GUINT_TO_POINTER(threads->keeps_stacks ? event->cpu_stack : STACK_EMPTY);

    if (!thread->samples)
        thread->samples = g_hash_table_new(NULL, NULL);

    gsize count = GPOINTER_TO_SIZE(g_hash_table_lookup(thread->samples, stack));

    g_hash_table_insert(thread->samples, stack, GSIZE_TO_POINTER(count + 1));
}

const char *threads_name(const struct threads *threads, uint32_t pid, uint32_t tid)
{
    const struct thread *thread = g_hash_table_lookup(
        threads->all, GSIZE_TO_POINTER(event_thread(&(struct event){.pid = pid, .tid = tid})));

    return thread ? thread->row.name : NAME_UNKNOWN;
}

static struct thread_row row_of(const struct thread *thread, struct site_filter filter)
{
    struct thread_row row = thread->row;
    GHashTableIter iterator;

    if (!thread->samples)
        return row;
    g_hash_table_iter_init(&iterator, thread->samples);
    for (void *stack, *count; g_hash_table_iter_next(&iterator, &stack, &count);) {
        struct site_key key = {row.pid, row.tid, NO_TYPE, GPOINTER_TO_UINT(stack)};

        if (filter.keeps(filter.context, key, (struct amount){0}))
            row.samples += GPOINTER_TO_SIZE(count);
    }
    return row;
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

GArray *threads_tabulate(const struct threads *threads, struct site_filter filter)
{
    GArray *table = g_array_new(false, false, sizeof(struct thread_row));
    GHashTableIter iterator;

    g_hash_table_iter_init(&iterator, threads->all);
    for (struct thread *thread; g_hash_table_iter_next(&iterator, NULL, (void **)&thread);) {
        struct thread_row row = row_of(thread, filter);

        if (row.samples)
            g_array_append_val(table, row);
    }
    g_array_sort(table, compare_threads);
    return table;
}
