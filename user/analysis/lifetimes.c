#include "lifetimes.h"

#include "live_history.h"
#include "saturate.h"

#define CELLS_TO_SHED 50000

struct site_life {
    struct site_key key;
    struct lifetime_row row; /* without a name */
};

struct freed_cell {
    struct site_key key;
    uint64_t time_ns;
    uint32_t pid, generation;
    struct amount amount;
};

struct lifetimes {
    const struct recording *recording;
    GHashTable *sites; /* a set of struct site_life */
    GHashTable *freed; /* a set of struct freed_cell */
    struct live_history *history;
    bool is_later_segment;
    GHashTable *begun; /* the PIDs that have had an outcome in this segment */
};

static guint hash_cell(const void *pointer)
{
    const struct freed_cell *cell = pointer;

    return site_key_hash(&cell->key) + (guint)cell->time_ns * 0x27d4eb2fU;
}

static gboolean cells_equal(const void *left, const void *right)
{
    const struct freed_cell *a = left, *b = right;

    return a->time_ns == b->time_ns && a->pid == b->pid && site_keys_equal(&a->key, &b->key);
}

struct lifetimes *lifetimes_new(const struct recording *recording)
{
    struct lifetimes lifetimes = {
        recording, site_set_new(), g_hash_table_new_full(hash_cell, cells_equal, g_free, NULL),
        live_history_new(recording), .begun = g_hash_table_new(NULL, NULL)};

    return g_memdup2(&lifetimes, sizeof(lifetimes));
}

void lifetimes_free(struct lifetimes *lifetimes)
{
    g_hash_table_unref(lifetimes->begun);
    live_history_free(lifetimes->history);
    g_hash_table_unref(lifetimes->freed);
    g_hash_table_unref(lifetimes->sites);
    g_free(lifetimes);
}

static void add_live(struct lifetimes *lifetimes, struct site_life *site, struct amount more,
                     uint64_t time_ns)
{
    amount_add(&site->row.live, more);
    live_history_add(lifetimes->history, site->key, time_ns, more, false);
}

static void remove_live(struct lifetimes *lifetimes, struct site_life *site, struct amount gone,
                        uint64_t time_ns)
{
    struct amount *live = &site->row.live;

    gone = (struct amount){MIN(gone.bytes, live->bytes), MIN(gone.count, live->count),
                           MIN(gone.samples, live->samples)};
    *live = (struct amount){live->bytes - gone.bytes, live->count - gone.count,
                            live->samples - gone.samples};
    live_history_add(lifetimes->history, site->key, time_ns, gone, true);
}

/* A segment begins with all that is live, so what earlier segments said of that no longer counts.
 */
static void begin_process(struct lifetimes *lifetimes, const struct event *event)
{
    GHashTableIter iterator;

    g_hash_table_iter_init(&iterator, lifetimes->sites);
    for (struct site_life *site; g_hash_table_iter_next(&iterator, (void **)&site, NULL);) {
        if (site->key.pid == event->pid && site->row.live.count)
            remove_live(lifetimes, site, site->row.live, event->time_ns);
    }
}

static void add_freed(struct lifetimes *lifetimes, struct site_life *site,
                      const struct event *event)
{
    const struct event_outcome *outcome = &event->outcome;
    struct freed_cell key = {sieve_least_key(lifetimes->recording->rules, site->key),
                             event->time_ns, event->pid,
                             MIN(outcome->generation, GENERATION_COUNT - 1)};
    struct freed_cell *cell = g_hash_table_lookup(lifetimes->freed, &key);

    if (!cell)
        g_hash_table_add(lifetimes->freed, cell = g_memdup2(&key, sizeof(key)));
    amount_add(&cell->amount, amount_of(&outcome->objects));
    amount_add(&site->row.freed, amount_of(&outcome->objects));
    saturating_add(&site->row.ages[age_class_of(outcome->age_ns)], outcome->objects.count);
    site->row.ages_ns += (double)outcome->age_ns * (double)outcome->objects.count;
}

static void add_outcome(struct lifetimes *lifetimes, const struct event *event)
{
    const struct recording *recording = lifetimes->recording;
    struct site_life *site =
        site_set_get(lifetimes->sites, sieve_key_of(recording->rules, event), sizeof(*site));
    struct amount amount = amount_of(&event->outcome.objects);
    enum outcome outcome = event->outcome.outcome;

    if (lifetimes->is_later_segment &&
        g_hash_table_add(lifetimes->begun, GUINT_TO_POINTER(event->pid)))
        begin_process(lifetimes, event);
    if (outcome == OUTCOME_SURVIVED || outcome == OUTCOME_CARRIED)
        add_live(lifetimes, site, amount, event->time_ns);
    else if (event->outcome.was_live)
        remove_live(lifetimes, site, amount, event->time_ns);
    if (outcome == OUTCOME_FREED && recording_keeps_time(recording, event->time_ns))
        add_freed(lifetimes, site, event);
    else if (outcome == OUTCOME_UNJUDGED)
        amount_add(&site->row.unjudged, amount);
}

void lifetimes_consume(struct lifetimes *lifetimes, const struct event *event)
{
    const struct recording *recording = lifetimes->recording;
    uint64_t to_ns = recording->rules->to_ns;

    if (event->kind == EVENT_SETTINGS) {
        lifetimes->is_later_segment = event->settings.segment;
        g_hash_table_remove_all(lifetimes->begun);
    } else if (event->kind == EVENT_OUTCOME &&
               (!to_ns || saturating_span(recording->start_ns, event->time_ns) < to_ns)) {
        add_outcome(lifetimes, event);
    }
}

bool lifetimes_shed(struct lifetimes *lifetimes)
{
    if (g_hash_table_size(lifetimes->freed) < CELLS_TO_SHED)
        return false;
    g_hash_table_remove_all(lifetimes->freed);
    return true;
}

static void add_row(struct lifetime_row *sum, const struct lifetime_row *more)
{
    amount_add(&sum->freed, more->freed);
    amount_add(&sum->live, more->live);
    amount_add(&sum->unjudged, more->unjudged);
    for (int class = 0; class < AGE_CLASSES; class ++)
        saturating_add(&sum->ages[class], more->ages[class]);
    sum->ages_ns += more->ages_ns;
}

static int compare_types(const void *left, const void *right)
{
    const struct lifetime_row *a = left, *b = right;
    int order = amounts_compare(a->live, b->live);

    order = order ? order : amounts_compare(a->freed, b->freed);
    return order ? order : strcmp(a->name, b->name);
}

static void tabulate_sites(struct lifetime_tables *tables, const struct lifetimes *lifetimes,
                           const struct name_table *names, struct sieve *sieve)
{
    g_autoptr(GHashTable) indexes = g_hash_table_new(NULL, NULL);
    struct sites *live = sites_new();
    GHashTableIter iterator;

    tables->types = g_array_new(false, true, sizeof(struct lifetime_row));
    g_hash_table_iter_init(&iterator, lifetimes->sites);
    for (struct site_life *site; g_hash_table_iter_next(&iterator, (void **)&site, NULL);) {
        const struct lifetime_row *row = &site->row;

        if (!(row->live.count || row->freed.count || row->unjudged.count) ||
            !sieve_keeps(sieve, site->key))
            continue;

        guint index = named_row(tables->types, indexes, name_table_type(names, site->key.type));

        add_row(&g_array_index(tables->types, struct lifetime_row, index), row);
        add_row(&tables->total, row);
        if (row->live.count)
            sites_add(live, site->key, row->live);
    }
    g_array_sort(tables->types, compare_types);
    tables->live = sites_tabulate(live, names, sieve_filter(sieve));
    sites_free(live);
}

static int compare_collections(const struct freed_row *a, const struct freed_row *b)
{
    if (a->start_ns != b->start_ns)
        return a->start_ns < b->start_ns ? -1 : 1;
    if (a->pid != b->pid)
        return a->pid < b->pid ? -1 : 1;
    return (int)a->generation - (int)b->generation;
}

static int compare_freed_names(const void *left, const void *right)
{
    const struct freed_row *a = left, *b = right;
    int order = compare_collections(a, b);

    return order ? order : strcmp(a->name, b->name);
}

static int compare_freed_amounts(const void *left, const void *right)
{
    const struct freed_row *a = left, *b = right;
    int order = compare_collections(a, b);

    return order ? order : amounts_compare(a->amount, b->amount);
}

static void join_freed(GArray *table)
{
    struct freed_row *rows = (void *)table->data;
    guint kept = 0;

    g_array_sort(table, compare_freed_names);
    for (guint i = 0; i < table->len; i++) {
        if (kept && !compare_freed_names(&rows[kept - 1], &rows[i]))
            amount_add(&rows[kept - 1].amount, rows[i].amount);
        else
            rows[kept++] = rows[i];
    }
    g_array_set_size(table, kept);
    g_array_sort(table, compare_freed_amounts); /* stable */
}

static GArray *tabulate_freed(const struct lifetimes *lifetimes, const struct name_table *names,
                              struct sieve *sieve, const struct collection_tables *gc)
{
    GArray *table = g_array_new(false, false, sizeof(struct freed_row));
    GHashTableIter iterator;

    g_hash_table_iter_init(&iterator, lifetimes->freed);
    for (struct freed_cell *cell; g_hash_table_iter_next(&iterator, (void **)&cell, NULL);) {
        const struct collection_row *by =
            collection_at(gc, cell->pid, cell->generation, cell->time_ns);
        struct freed_row row = {cell->pid, cell->generation, by ? by->start_ns : cell->time_ns,
                                name_table_type(names, cell->key.type), cell->amount};

        if (sieve_keeps(sieve, cell->key))
            g_array_append_val(table, row);
    }
    join_freed(table);
    return table;
}

struct lifetime_tables lifetimes_tabulate(struct lifetimes *lifetimes,
                                          const struct name_table *names, struct sieve *sieve,
                                          const struct collection_tables *gc)
{
    struct lifetime_tables tables = {.freed = tabulate_freed(lifetimes, names, sieve, gc)};

    tabulate_sites(&tables, lifetimes, names, sieve);
    live_history_tabulate(lifetimes->history, names, sieve, &tables);
    return tables;
}

void lifetime_tables_clear(struct lifetime_tables *tables)
{
    g_array_unref(tables->types);
    g_array_unref(tables->freed);
    g_ptr_array_unref(tables->series);
    site_tables_clear(&tables->live);
}
