#include "contention.h"

/* Past this many, new monitors are told apart only by their type. */
#define MAX_CELLS 500000

struct cell {
    struct site_key key;
    uint64_t lock;
    struct amount amount;
    uint64_t longest_ns;
};

struct contention {
    const struct recording *recording;
    GHashTable *cells; /* a set */
};

static guint hash_cell(const void *cell)
{
    return site_key_hash(cell) + (guint)((const struct cell *)cell)->lock * 0x27d4eb2fU;
}

static gboolean cells_equal(const void *left, const void *right)
{
    const struct cell *a = left, *b = right;

    return a->lock == b->lock && site_keys_equal(&a->key, &b->key);
}

struct contention *contention_new(const struct recording *recording)
{
    struct contention contention = {recording,
                                    g_hash_table_new_full(hash_cell, cells_equal, g_free, NULL)};

    return g_memdup2(&contention, sizeof(contention));
}

void contention_free(struct contention *contention)
{
    g_hash_table_unref(contention->cells);
    g_free(contention);
}

void contention_consume(struct contention *contention, const struct event *event)
{
    if (event->kind != EVENT_WAIT)
        return;

    struct cell key = {{event->pid, event->tid, event->wait.type, event->wait.stack},
                       MIN(event->wait.lock, INT64_MAX)};
    uint64_t time_ns = event->time_ns, ns = event->wait.ns;

    if (!recording_clip(contention->recording, &time_ns, &ns))
        return;
    if (g_hash_table_size(contention->cells) >= MAX_CELLS &&
        !g_hash_table_contains(contention->cells, &key))
        key.lock = 0;

    struct cell *cell = g_hash_table_lookup(contention->cells, &key);

    if (!cell)
        g_hash_table_add(contention->cells, cell = g_memdup2(&key, sizeof(key)));
    amount_add(&cell->amount, (struct amount){ns, 1, 1});
    cell->longest_ns = MAX(cell->longest_ns, ns);
}

static int compare_identities(const void *left, const void *right)
{
    const struct waiter_row *a = left, *b = right;

    if (a->pid != b->pid)
        return a->pid < b->pid ? -1 : 1;
    return a->id != b->id ? (a->id < b->id ? -1 : 1) : strcmp(a->name, b->name);
}

static int compare_amounts(const void *left, const void *right)
{
    return amounts_compare(((const struct waiter_row *)left)->amount,
                           ((const struct waiter_row *)right)->amount);
}

static void join(GArray *table)
{
    struct waiter_row *rows = (void *)table->data;
    guint kept = 0;

    g_array_sort(table, compare_identities);
    for (guint i = 0; i < table->len; i++) {
        if (!kept || compare_identities(&rows[kept - 1], &rows[i])) {
            rows[kept++] = rows[i];
            continue;
        }
        amount_add(&rows[kept - 1].amount, rows[i].amount);
        rows[kept - 1].longest_ns = MAX(rows[kept - 1].longest_ns, rows[i].longest_ns);
    }
    g_array_set_size(table, kept);
    g_array_sort(table, compare_amounts); /* stable */
}

static int compare_in_tree(const void *left, const void *right, void *unused)
{
    (void)unused;
    return compare_identities(left, right);
}

/* `parts` has the resource of each of the sites. */
static void number_sites(const struct contention_tables *tables, const GArray *parts)
{
    g_autoptr(GTree) rows = g_tree_new_with_data(compare_in_tree, NULL);

    for (guint i = 0; i < tables->resources->len; i++)
        g_tree_insert(rows, &g_array_index(tables->resources, struct waiter_row, i),
                      GUINT_TO_POINTER(i));
    for (guint i = 0; i < parts->len; i++)
        g_array_index(tables->resource_sites, struct row_site, i).row =
            GPOINTER_TO_UINT(g_tree_lookup(rows, &g_array_index(parts, struct waiter_row, i)));
}

struct contention_tables contention_tabulate(const struct contention *contention,
                                             const struct name_table *names,
                                             const struct threads *threads, struct sieve *sieve)
{
    struct contention_tables tables = {.resources =
                                           g_array_new(false, false, sizeof(struct waiter_row)),
                                       g_array_new(false, false, sizeof(struct waiter_row)),
                                       g_array_new(false, false, sizeof(struct row_site))};
    struct sites *sites = sites_new();
    GHashTableIter iterator;

    g_hash_table_iter_init(&iterator, contention->cells);
    for (struct cell *cell; g_hash_table_iter_next(&iterator, (void **)&cell, NULL);) {
        struct site_key key = cell->key;
        struct waiter_row resource = {key.pid, cell->lock, name_table_type(names, key.type),
                                      cell->amount, cell->longest_ns};
        struct waiter_row thread = {key.pid, key.tid, threads_name(threads, key.pid, key.tid),
                                    cell->amount, cell->longest_ns};

        if (!sieve_keeps(sieve, key))
            continue;
        sites_add(sites, key, cell->amount);
        g_array_append_val(tables.resources, resource);
        g_array_append_val(tables.threads, thread);
        g_array_append_vals(
            tables.resource_sites,
            &(struct row_site){0, {key.pid, key.stack, resource.name, cell->amount}}, 1);
    }

    g_autoptr(GArray) parts = g_array_copy(tables.resources);

    join(tables.resources);
    number_sites(&tables, parts);
    join(tables.threads);
    tables.sites = sites_tabulate(sites, names, sieve_filter(sieve));
    sites_free(sites);
    return tables;
}

void contention_tables_clear(struct contention_tables *tables)
{
    site_tables_clear(&tables->sites);
    g_array_unref(tables->resources);
    g_array_unref(tables->threads);
    g_array_unref(tables->resource_sites);
}
