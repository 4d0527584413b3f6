#include "sites.h"

#include "saturate.h"

#define RECENT_SITES 256

struct site {
    struct site_key key;
    struct amount amount;
};

struct sites {
    GHashTable *set; /* of struct site */
    struct amount estimated;
    struct site *recent[RECENT_SITES]; /* an exact log has an event for each object */
};

guint site_key_hash(const struct site_key *key)
{
    return (key->stack * 0x9e3779b1U + key->type) * 0x85ebca6bU + key->tid * 31 + key->pid;
}

static guint hash_site(const void *site)
{
    return site_key_hash(site);
}

static gboolean sites_equal(const void *left, const void *right)
{
    return site_keys_equal(left, right);
}

GHashTable *site_set_new(void)
{
    return g_hash_table_new_full(hash_site, sites_equal, g_free, NULL);
}

void *site_set_get(GHashTable *set, struct site_key key, size_t size)
{
    struct site_key *entry = g_hash_table_lookup(set, &key);

    if (!entry) {
        entry = g_malloc0(size);
        *entry = key;
        g_hash_table_add(set, entry);
    }
    return entry;
}

struct sites *sites_new(void)
{
    struct sites *sites = g_new0(struct sites, 1);

    sites->set = site_set_new();
    return sites;
}

void sites_free(struct sites *sites)
{
    if (!sites)
        return;
    g_hash_table_unref(sites->set);
    g_free(sites);
}

void amount_add(struct amount *sum, struct amount more)
{
    saturating_add(&sum->bytes, more.bytes);
    saturating_add(&sum->count, more.count);
    saturating_add(&sum->samples, more.samples);
}

void sites_add(struct sites *sites, struct site_key key, struct amount amount)
{
    struct site **recent = &sites->recent[site_key_hash(&key) % RECENT_SITES];

    if (!*recent || !site_keys_equal(&(*recent)->key, &key))
        *recent = site_set_get(sites->set, key, sizeof(**recent));
    amount_add(&(*recent)->amount, amount);
    if (!amount.samples || amount.samples != amount.count)
        amount_add(&sites->estimated, amount);
}

int amounts_compare(struct amount a, struct amount b)
{
    if (a.bytes || b.bytes)
        return (a.bytes < b.bytes) - (a.bytes > b.bytes);
    return (a.count < b.count) - (a.count > b.count);
}

int site_rows_compare_names(const void *left, const void *right, void *names)
{
    const struct site_row *a = left, *b = right;

    if (a->pid != b->pid)
        return a->pid < b->pid ? -1 : 1;
    if (a->type != b->type)
        return strcmp(a->type, b->type);
    return name_table_compare_stacks(names, a->stack, b->stack);
}

int site_rows_compare_amounts(const void *left, const void *right)
{
    const struct site_row *a = left, *b = right;

    return amounts_compare(a->amount, b->amount);
}

/* Nothing depends on the order in which ids were given. */
void site_rows_join(GArray *table, const struct name_table *names)
{
    struct site_row *rows = (void *)table->data;
    guint kept = 0;

    g_array_sort_with_data(table, site_rows_compare_names, (void *)names);
    for (guint i = 0; i < table->len; i++) {
        if (kept && !site_rows_compare_names(&rows[kept - 1], &rows[i], (void *)names))
            amount_add(&rows[kept - 1].amount, rows[i].amount);
        else
            rows[kept++] = rows[i];
    }
    g_array_set_size(table, kept);
    g_array_sort(table, site_rows_compare_amounts); /* stable */
}

static GArray *tabulate_sites(const struct sites *sites, const struct name_table *names,
                              struct site_filter filter)
{
    GArray *table =
        g_array_sized_new(false, false, sizeof(struct site_row), g_hash_table_size(sites->set));
    GHashTableIter iterator;

    g_hash_table_iter_init(&iterator, sites->set);
    for (struct site *site; g_hash_table_iter_next(&iterator, (void **)&site, NULL);) {
        struct site_row row = {site->key.pid, site->key.stack,
                               name_table_type(names, site->key.type), site->amount};

        if (filter.keeps(filter.context, site->key, site->amount))
            g_array_append_val(table, row);
    }
    site_rows_join(table, names);
    return table;
}

guint named_row(GArray *table, GHashTable *indexes, const char *name)
{
    void *index = NULL;

    if (g_hash_table_lookup_extended(indexes, name, NULL, &index))
        return GPOINTER_TO_UINT(index);

    guint last = table->len;

    g_hash_table_insert(indexes, (char *)name, GUINT_TO_POINTER(last));
    g_array_set_size(table, last + 1);
    memcpy(table->data + (size_t)last * g_array_get_element_size(table), &name, sizeof(name));
    return last;
}

static int compare_types(const void *left, const void *right)
{
    const struct type_row *a = left, *b = right;
    int order = amounts_compare(a->amount, b->amount);

    return order ? order : strcmp(a->name, b->name);
}

static GArray *tabulate_types(const GArray *sites)
{
    GArray *table = g_array_new(false, true, sizeof(struct type_row));
    g_autoptr(GHashTable) indexes = g_hash_table_new(NULL, NULL);

    for (guint i = 0; i < sites->len; i++) {
        const struct site_row *site = &g_array_index(sites, struct site_row, i);
        guint index = named_row(table, indexes, site->type);

        amount_add(&g_array_index(table, struct type_row, index).amount, site->amount);
    }
    g_array_sort(table, compare_types);
    return table;
}

static int compare_inclusive(const void *left, const void *right)
{
    const struct method_row *a = left, *b = right;
    int order = amounts_compare(a->total, b->total);

    return order ? order : strcmp(a->name, b->name);
}

static int compare_exclusive(const void *left, const void *right)
{
    const struct method_row *a = left, *b = right;
    int order = amounts_compare(a->self, b->self);

    return order ? order : compare_inclusive(left, right);
}

static GArray *tabulate_methods(const GArray *sites, const struct name_table *names)
{
    GArray *table = g_array_new(false, true, sizeof(struct method_row));
    g_autoptr(GHashTable) indexes = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) last_site = g_array_new(false, true, sizeof(guint)); /* by row, from 1 */
    const char *frames[MAX_STACK_DEPTH];

    for (guint i = 0; i < sites->len; i++) {
        const struct site_row *site = &g_array_index(sites, struct site_row, i);
        size_t depth = name_table_frames(names, site->stack, frames);

        for (size_t frame = 0; frame < depth; frame++) {
            guint index = named_row(table, indexes, frames[frame]);
            struct method_row *row = &g_array_index(table, struct method_row, index);

            g_array_set_size(last_site, table->len);
            if (frame == 0)
                amount_add(&row->self, site->amount);
            if (g_array_index(last_site, guint, index) != i + 1)
                amount_add(&row->total, site->amount);
            g_array_index(last_site, guint, index) = i + 1;
        }
    }
    g_array_sort(table, compare_exclusive);
    return table;
}

static GHashTable *tabulate_processes(const GArray *sites)
{
    GHashTable *table = g_hash_table_new_full(NULL, NULL, NULL, g_free);

    for (guint i = 0; i < sites->len; i++) {
        const struct site_row *site = &g_array_index(sites, struct site_row, i);
        struct amount *amount = g_hash_table_lookup(table, GUINT_TO_POINTER(site->pid));

        if (amount)
            amount_add(amount, site->amount);
        else
            g_hash_table_insert(table, GUINT_TO_POINTER(site->pid),
                                g_memdup2(&site->amount, sizeof(*amount)));
    }
    return table;
}

GArray *sites_rank(const struct sites *sites, const struct name_table *names,
                   struct site_filter filter, bool is_by_type)
{
    GArray *table = g_array_new(false, true, sizeof(struct type_row));
    g_autoptr(GHashTable) indexes = g_hash_table_new(NULL, NULL);
    GHashTableIter iterator;

    g_hash_table_iter_init(&iterator, sites->set);
    for (struct site *site; g_hash_table_iter_next(&iterator, (void **)&site, NULL);) {
        if (!filter.keeps(filter.context, site->key, site->amount))
            continue;

        guint index = named_row(table, indexes,
                                is_by_type ? name_table_type(names, site->key.type)
                                           : name_table_innermost(names, site->key.stack));

        amount_add(&g_array_index(table, struct type_row, index).amount, site->amount);
    }
    g_array_sort(table, compare_types);
    return table;
}

struct site_tables sites_tabulate(const struct sites *sites, const struct name_table *names,
                                  struct site_filter filter)
{
    struct site_tables tables = {.estimated = sites->estimated};

    tables.sites = tabulate_sites(sites, names, filter);
    tables.types = tabulate_types(tables.sites);
    tables.processes = tabulate_processes(tables.sites);
    tables.methods = tabulate_methods(tables.sites, names);
    for (guint i = 0; i < tables.types->len; i++)
        amount_add(&tables.total, g_array_index(tables.types, struct type_row, i).amount);
    return tables;
}

void site_tables_clear(struct site_tables *tables)
{
    g_clear_pointer(&tables->types, g_array_unref);
    g_clear_pointer(&tables->methods, g_array_unref);
    g_clear_pointer(&tables->sites, g_array_unref);
    g_clear_pointer(&tables->processes, g_hash_table_unref);
}

GArray *site_tables_inclusive(const struct site_tables *tables)
{
    GArray *table = g_array_new(false, false, sizeof(struct method_row));

    g_array_append_vals(table, tables->methods->data, tables->methods->len);
    g_array_sort(table, compare_inclusive);
    return table;
}

struct amount site_tables_of_process(const struct site_tables *tables, uint32_t pid)
{
    const struct amount *amount = g_hash_table_lookup(tables->processes, GUINT_TO_POINTER(pid));

    return amount ? *amount : (struct amount){0};
}
