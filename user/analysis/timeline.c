#include "timeline.h"

#include "saturate.h"

struct life {
    struct site_key key; /* its thread alone */
    struct life_row row;
};

/* What a key's `type` and `stack` stand for depends on the set. */
struct cell {
    struct site_key key;
    struct amount amount;
};

struct timeline {
    const struct recording *recording;
    GHashTable *lives;
    GHashTable *blocked; /* a state and a stack */
    GHashTable *wakers;  /* a waker */
    GHashTable *runs;    /* a core */
    GArray *cores;       /* struct core_row, by their numbers */
};

struct timeline *timeline_new(const struct recording *recording)
{
    struct timeline timeline = {recording,      site_set_new(),
                                site_set_new(), site_set_new(),
                                site_set_new(), g_array_new(false, true, sizeof(struct core_row))};

    return g_memdup2(&timeline, sizeof(timeline));
}

void timeline_free(struct timeline *timeline)
{
    g_array_unref(timeline->cores);
    g_hash_table_unref(timeline->runs);
    g_hash_table_unref(timeline->wakers);
    g_hash_table_unref(timeline->blocked);
    g_hash_table_unref(timeline->lives);
    g_free(timeline);
}

static void add_to(GHashTable *set, struct site_key key, struct amount amount)
{
    amount_add(&((struct cell *)site_set_get(set, key, sizeof(struct cell)))->amount, amount);
}

static struct core_row *core_in(GArray *cores, uint32_t cpu)
{
    g_array_set_size(cores, MAX(cores->len, cpu + 1));
    return &g_array_index(cores, struct core_row, cpu);
}

void timeline_add(struct timeline *timeline, const struct event *event)
{
    const struct event_span *span = &event->span;
    struct amount amount = {span->ns, !span->is_continued};

    if (span->state == SPAN_CORE) {
        saturating_add(&core_in(timeline->cores, span->cpu)->watched_ns, span->ns);
        saturating_add(&core_in(timeline->cores, span->cpu)->busy_ns, span->busy_ns);
        return;
    }

    struct life *life =
        site_set_get(timeline->lives, (struct site_key){event->pid, event->tid}, sizeof(*life));
    uint32_t asked_tid = sieve_key_of(timeline->recording->rules, event).tid;

    saturating_add(&life->row.ns[span->state], span->ns);
    life->row.switches += span->state == SPAN_RUNNING && !span->is_continued;
    if (span->state == SPAN_RUNNING)
        add_to(timeline->runs, (struct site_key){event->pid, asked_tid, span->cpu}, amount);
    if (span->state >= SPAN_LOCK)
        add_to(timeline->blocked,
               (struct site_key){event->pid, asked_tid, span->state, span->stack}, amount);
    if (span->waker)
        add_to(timeline->wakers, (struct site_key){event->pid, event->tid, span->waker},
               (struct amount){0, 1});
}

static int compare_lives(const void *left, const void *right)
{
    const struct life_row *a = left, *b = right;

    if (a->ns[SPAN_RUNNING] != b->ns[SPAN_RUNNING])
        return a->ns[SPAN_RUNNING] > b->ns[SPAN_RUNNING] ? -1 : 1;
    return a->pid != b->pid ? (a->pid < b->pid ? -1 : 1) : (a->tid > b->tid) - (a->tid < b->tid);
}

static void tabulate_threads(struct timeline_tables *tables, const struct timeline *timeline,
                             const struct threads *threads, struct sieve *sieve)
{
    GHashTableIter iterator;

    tables->threads = g_array_new(false, false, sizeof(struct life_row));
    g_hash_table_iter_init(&iterator, timeline->lives);
    for (struct life *life; g_hash_table_iter_next(&iterator, (void **)&life, NULL);) {
        struct life_row row = life->row;

        if (!sieve_keeps_thread(sieve, life->key.pid, life->key.tid))
            continue;
        row.pid = life->key.pid;
        row.tid = life->key.tid;
        row.name = threads_name(threads, row.pid, row.tid);
        for (int state = 0; state < SPAN_THREAD_STATES; state++) {
            saturating_add(&row.blocked_ns, state >= SPAN_LOCK ? row.ns[state] : 0);
            saturating_add(&tables->total.ns[state], row.ns[state]);
        }
        tables->total.switches += row.switches;
        g_array_append_val(tables->threads, row);
    }
    g_array_sort(tables->threads, compare_lives);
}

/* The kernel counts idle time in coarse steps, so it can show less than the target alone ran. */
static GArray *tabulate_cores(const struct timeline *timeline, struct sieve *sieve)
{
    g_autoptr(GArray) all = g_array_new(false, true, sizeof(struct core_row));
    GArray *table = g_array_new(false, false, sizeof(struct core_row));
    GHashTableIter iterator;

    g_array_append_vals(all, timeline->cores->data, timeline->cores->len);
    g_hash_table_iter_init(&iterator, timeline->runs);
    for (struct cell *cell; g_hash_table_iter_next(&iterator, (void **)&cell, NULL);) {
        if (sieve_keeps_thread(sieve, cell->key.pid, cell->key.tid))
            saturating_add(&core_in(all, cell->key.type)->target_ns, cell->amount.bytes);
    }
    for (guint cpu = 0; cpu < all->len; cpu++) {
        struct core_row row = g_array_index(all, struct core_row, cpu);

        row.cpu = cpu;
        row.busy_ns = MAX(row.busy_ns, row.target_ns);
        row.watched_ns = MAX(row.watched_ns, row.busy_ns);
        if (row.watched_ns)
            g_array_append_val(table, row);
    }
    return table;
}

static GArray *tabulate_blocked(const struct timeline *timeline, const struct name_table *names,
                                struct sieve *sieve)
{
    GArray *table = g_array_new(false, false, sizeof(struct site_row));
    GHashTableIter iterator;

    g_hash_table_iter_init(&iterator, timeline->blocked);
    for (struct cell *cell; g_hash_table_iter_next(&iterator, (void **)&cell, NULL);) {
        struct site_key key = cell->key;
        struct site_row row = {key.pid, key.stack, span_state_names[key.type], cell->amount};

        key.type = NO_TYPE;
        if (sieve_keeps(sieve, key))
            g_array_append_val(table, row);
    }
    site_rows_join(table, names);
    return table;
}

static int compare_wakers(const void *left, const void *right)
{
    const struct waker_row *a = left, *b = right;

    if (a->count != b->count)
        return a->count > b->count ? -1 : 1;
    return memcmp(a, b, offsetof(struct waker_row, waker) + sizeof(a->waker));
}

static GArray *tabulate_wakers(const struct timeline *timeline, const struct threads *threads,
                               struct sieve *sieve)
{
    GArray *table = g_array_new(false, false, sizeof(struct waker_row));
    GHashTableIter iterator;

    g_hash_table_iter_init(&iterator, timeline->wakers);
    for (struct cell *cell; g_hash_table_iter_next(&iterator, (void **)&cell, NULL);) {
        struct site_key key = cell->key;
        struct waker_row row = {key.pid,
                                key.tid,
                                key.type,
                                threads_name(threads, key.pid, key.tid),
                                threads_name(threads, key.pid, key.type),
                                cell->amount.count};

        if (sieve_keeps_thread(sieve, key.pid, key.tid))
            g_array_append_val(table, row);
    }
    g_array_sort(table, compare_wakers);
    return table;
}

struct timeline_tables timeline_tabulate(const struct timeline *timeline,
                                         const struct name_table *names,
                                         const struct threads *threads, struct sieve *sieve)
{
    struct timeline_tables tables = {.cores = tabulate_cores(timeline, sieve),
                                     tabulate_blocked(timeline, names, sieve),
                                     tabulate_wakers(timeline, threads, sieve)};

    tabulate_threads(&tables, timeline, threads, sieve);
    return tables;
}

void timeline_tables_clear(struct timeline_tables *tables)
{
    g_array_unref(tables->threads);
    g_array_unref(tables->cores);
    g_array_unref(tables->blocked);
    g_array_unref(tables->wakers);
}
