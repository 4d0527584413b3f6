#include "tally.h"

#include "saturate.h"

struct process {
    uint64_t start_ns;
    struct event_window_count windows;
};

/* The window that a thread allocates in. */
struct place {
    const char *id; /* interned; NULL in a log without windows */
    bool is_judged;
    uint64_t begin_ns;
};

struct entry {
    struct place place; /* of the earliest window with that id */
    uint32_t pid, type, stack;
    struct amount amount;
};

struct tally {
    const struct rules *rules;
    struct name_table *names;
    bool has_windows;
    GHashTable *processes; /* PID -> struct process */
    GHashTable *places;    /* PID and thread id in one word -> struct place */
    GHashTable *entries;   /* a set */
};

static guint hash_entry(const void *key)
{
    const struct entry *entry = key;

    return (g_direct_hash(entry->place.id) + entry->stack * 0x85ebca6bU) * 0x9e3779b1U +
           entry->type;
}

static gboolean entries_equal(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;

    return a->place.id == b->place.id && a->place.is_judged == b->place.is_judged &&
           a->stack == b->stack && a->type == b->type && a->pid == b->pid;
}

struct tally *tally_new(const struct rules *rules, struct name_table *names)
{
    struct tally *tally = g_new0(struct tally, 1);

    *tally = (struct tally){rules, names};
    tally->processes = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    tally->places = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    tally->entries = g_hash_table_new_full(hash_entry, entries_equal, g_free, NULL);
    return tally;
}

void tally_free(struct tally *tally)
{
    if (!tally)
        return;
    g_hash_table_unref(tally->entries);
    g_hash_table_unref(tally->places);
    g_hash_table_unref(tally->processes);
    g_free(tally);
}

static struct process *process_of(struct tally *tally, const struct event *event)
{
    struct process *process = g_hash_table_lookup(tally->processes, GUINT_TO_POINTER(event->pid));

    if (!process) {
        process = g_memdup2(&(struct process){event->time_ns}, sizeof(*process));
        g_hash_table_insert(tally->processes, GUINT_TO_POINTER(event->pid), process);
    }
    return process;
}

static bool is_warm(const struct tally *tally, const struct process *process, uint64_t time_ns)
{
    return saturating_span(process->start_ns, time_ns) >= tally->rules->warmup_ns;
}

static bool is_window_warm(const struct tally *tally, const struct process *process,
                           uint64_t number, uint64_t begin_ns)
{
    return number > tally->rules->warmup_windows && is_warm(tally, process, begin_ns);
}

static void *thread_key(const struct event *event)
{
    return GSIZE_TO_POINTER((uint64_t)event->pid << 32 | event->tid);
}

static void enter_window(struct tally *tally, const struct event *event)
{
    const struct event_window *window = &event->window;
    struct place place = {
        *window->id ? name_table_intern(tally->names, window->id) : "",
        is_window_warm(tally, process_of(tally, event), window->number, window->begin_ns),
        window->begin_ns,
    };

    g_hash_table_insert(tally->places, thread_key(event), g_memdup2(&place, sizeof(place)));
}

static void add_alloc(struct tally *tally, const struct event *event)
{
    const struct place *place = g_hash_table_lookup(tally->places, thread_key(event));
    struct entry key = {
        place ? *place
              : (struct place){NULL, is_warm(tally, process_of(tally, event), event->time_ns)},
        event->pid, event->alloc.type, event->alloc.stack};
    struct entry *entry = g_hash_table_lookup(tally->entries, &key);

    if (!entry) {
        entry = g_memdup2(&key, sizeof(key));
        g_hash_table_add(tally->entries, entry);
    }
    entry->place.begin_ns = MIN(entry->place.begin_ns, key.place.begin_ns);
    amount_add(&entry->amount, (struct amount){event->alloc.bytes, event->alloc.count});
}

void tally_consume(struct tally *tally, const struct event *event)
{
    if (event->kind == EVENT_SETTINGS)
        tally->has_windows = event->settings.has_windows;
    else if (event->kind == EVENT_PROCESS)
        process_of(tally, event);
    else if (event->kind == EVENT_WINDOW_COUNT)
        process_of(tally, event)->windows = event->windows;
    else if (event->kind == EVENT_WINDOW)
        enter_window(tally, event);
    else if (event->kind == EVENT_ALLOC && (tally->has_windows || rules_have_limits(tally->rules)))
        add_alloc(tally, event);
}

static void count_windows(const struct tally *tally, struct tally_tables *tables, uint64_t end_ns)
{
    GHashTableIter iterator;

    g_hash_table_iter_init(&iterator, tally->processes);
    for (struct process *process; g_hash_table_iter_next(&iterator, NULL, (void **)&process);) {
        struct event_window_count windows = process->windows;

        saturating_add(&tables->windows, windows.count);
        tables->is_past_warmup |= tally->has_windows ? is_window_warm(tally, process, windows.count,
                                                                      windows.last_begin_ns)
                                                     : is_warm(tally, process, end_ns);
    }
}

static void add_to_window(GArray *rows, GHashTable *numbers, const struct entry *entry)
{
    guint number = GPOINTER_TO_UINT(g_hash_table_lookup(numbers, entry->place.id));

    if (!number) {
        g_array_append_vals(rows, &(struct window_row){entry->place.id}, 1);
        number = rows->len;
        g_hash_table_insert(numbers, (char *)entry->place.id, GUINT_TO_POINTER(number));
    }

    struct window_row *row = &g_array_index(rows, struct window_row, number - 1);

    amount_add(&row->amount, entry->amount);
    row->is_judged |= entry->place.is_judged;
}

/* `sites` is a set of struct judged_site, where ids with equal names are one. */
static void add_to_site(GTree *sites, const struct name_table *names, const struct entry *entry)
{
    struct judged_site key = {{entry->pid, entry->stack, name_table_type(names, entry->type)}};
    struct judged_site *site = g_tree_lookup(sites, &key);
    bool is_new_id = entry->place.id != NULL;

    if (!site) {
        site = g_memdup2(&key, sizeof(key));
        g_tree_insert(sites, site, site);
    }
    amount_add(&site->site.amount, entry->amount);
    for (unsigned i = 0; i < site->id_count; i++)
        is_new_id &= site->window_ids[i] != entry->place.id;
    if (is_new_id && site->id_count < WINDOW_IDS_OF_A_SITE)
        site->window_ids[site->id_count++] = entry->place.id;
    else
        site->has_more_ids |= is_new_id;
}

static gboolean append_site(void *site, void *unused, void *rows)
{
    (void)unused;
    g_array_append_vals(rows, site, 1);
    return false;
}

static int compare_bytes(const void *left, const void *right)
{
    const struct site_row *a = left, *b = right;

    return (a->amount.bytes < b->amount.bytes) - (a->amount.bytes > b->amount.bytes);
}

/* Not as they came, since a log holds its threads' events apart. */
static int compare_beginnings(const void *left, const void *right)
{
    const struct place *a = *(struct place *const *)left, *b = *(struct place *const *)right;

    if (a->begin_ns != b->begin_ns)
        return a->begin_ns < b->begin_ns ? -1 : 1;
    return g_strcmp0(a->id, b->id);
}

struct tally_tables tally_tabulate(const struct tally *tally, struct ignore *ignore,
                                   uint64_t end_ns)
{
    struct tally_tables tables = {
        .allocating = g_array_new(false, false, sizeof(struct window_row)),
        .judged_sites = g_array_new(false, false, sizeof(struct judged_site)),
    };
    g_autoptr(GHashTable) numbers = g_hash_table_new(NULL, NULL);
    g_autoptr(GTree) sites = g_tree_new_full(site_rows_compare_names, tally->names, g_free, NULL);
    guint count = 0;
    g_autofree void **entries = g_hash_table_get_keys_as_array(tally->entries, &count);

    count_windows(tally, &tables, end_ns);
    qsort(entries, count, sizeof(*entries), compare_beginnings);
    for (guint i = 0; i < count; i++) {
        const struct entry *entry = entries[i];

        if (ignore_matches(ignore, entry->type, entry->stack))
            continue;
        if (entry->place.id)
            add_to_window(tables.allocating, numbers, entry);
        if (!entry->place.is_judged)
            continue;
        amount_add(&tables.judged, entry->amount);
        add_to_site(sites, tally->names, entry);
    }
    g_tree_foreach(sites, append_site, tables.judged_sites);
    g_array_sort(tables.judged_sites, compare_bytes); /* stable */
    return tables;
}

void tally_tables_clear(struct tally_tables *tables)
{
    g_clear_pointer(&tables->allocating, g_array_unref);
    g_clear_pointer(&tables->judged_sites, g_array_unref);
}
