#include "tally.h"

#include "handoff.h"
#include "saturate.h"
#include "word_keys.h"

struct process_tally {
    uint64_t start_ns, end_ns; /* the end is 0 until it has come */
    uint64_t age_ns;           /* at its start, in a later segment of a recording */
    uint64_t windows;
    bool is_recorded, has_warm_window;
    uint64_t log, windows_in_log; /* the last log that has counted any */
};

/* The window that a thread allocates in. */
struct place {
    const char *id; /* interned; NULL in a log without windows */
    bool is_judged;
    uint64_t begin_ns;
};

struct entry {
    struct place place; /* of the earliest window with that id */
    struct site_key site;
    struct amount amount;
};

struct tally {
    const struct rules *rules;
    const struct recording *recording;
    uint64_t log;          /* changes with each */
    GHashTable *processes; /* PID -> struct process_tally */
    GHashTable *places;    /* event_thread -> struct place */
    GHashTable *entries;   /* a set */
};

static guint hash_entry(const void *key)
{
    const struct entry *entry = key;

    return g_direct_hash(entry->place.id) * 0x9e3779b1U + site_key_hash(&entry->site);
}

static gboolean entries_equal(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;

    return a->place.id == b->place.id && a->place.is_judged == b->place.is_judged &&
           site_keys_equal(&a->site, &b->site);
}

struct tally *tally_new(const struct recording *recording)
{
    struct tally *tally = g_new0(struct tally, 1);

    *tally = (struct tally){recording->rules, recording};
    tally->processes = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    tally->places = g_hash_table_new_full(hash_word, NULL, NULL, g_free);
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

static struct process_tally *process_of(struct tally *tally, const struct event *event)
{
    struct process_tally *process =
        g_hash_table_lookup(tally->processes, GUINT_TO_POINTER(event->pid));

    if (!process) {
        process = g_memdup2(&(struct process_tally){event->time_ns}, sizeof(*process));
        g_hash_table_insert(tally->processes, GUINT_TO_POINTER(event->pid), process);
    }
    return process;
}

static bool is_warm(const struct tally *tally, const struct process_tally *process,
                    uint64_t time_ns)
{
    return saturating_span(process->start_ns, time_ns) >=
           saturating_span(process->age_ns, tally->rules->warmup_ns);
}

static bool is_window_warm(const struct tally *tally, const struct process_tally *process,
                           uint64_t number, uint64_t begin_ns)
{
    return number > tally->rules->warmup_windows && is_warm(tally, process, begin_ns);
}

static void enter_window(struct tally *tally, const struct event *event)
{
    const struct event_window *window = &event->window;
    struct place place = {
        *window->id ? name_table_intern(tally->recording->names, window->id) : "",
        is_window_warm(tally, process_of(tally, event), window->number, window->begin_ns),
        window->begin_ns,
    };

    process_of(tally, event)->has_warm_window |=
        place.is_judged && recording_keeps_time(tally->recording, window->begin_ns);
    g_hash_table_insert(tally->places, GSIZE_TO_POINTER(event_thread(event)),
                        g_memdup2(&place, sizeof(place)));
}

static void add_alloc(struct tally *tally, const struct event *event)
{
    const struct place *place =
        g_hash_table_lookup(tally->places, GSIZE_TO_POINTER(event_thread(event)));
    struct entry key = {
        place ? *place
              : (struct place){NULL, is_warm(tally, process_of(tally, event), event->time_ns)},
        sieve_key_of(tally->rules, event)};
    struct entry *entry = g_hash_table_lookup(tally->entries, &key);

    if (!entry) {
        entry = g_memdup2(&key, sizeof(key));
        g_hash_table_add(tally->entries, entry);
        process_of(tally, event)->is_recorded = true; /* Mono's logs may not have said so */
    }
    entry->place.begin_ns = MIN(entry->place.begin_ns, key.place.begin_ns);
    amount_add(&entry->amount, (struct amount){event->alloc.bytes, event->alloc.count});
}

static void add_windows(struct tally *tally, const struct event *event)
{
    const struct event_window_count *windows = &event->windows;
    struct process_tally *process = process_of(tally, event);
    uint64_t known = process->log == tally->log ? process->windows_in_log : windows->before;

    process->log = tally->log;
    process->windows_in_log = windows->count;
    if (recording_keeps_time(tally->recording, event->time_ns))
        saturating_add(&process->windows, saturating_span(known, windows->count));
    process->has_warm_window |=
        recording_keeps_time(tally->recording, windows->last_begin_ns) &&
        is_window_warm(tally, process, windows->count, windows->last_begin_ns);
}

/* Not every log says which processes were only sampled, but most of those have no runtime. */
static void add_process(struct tally *tally, const struct event *event)
{
    const struct event_settings *log = &tally->recording->log;

    if (event->process.is_only_sampled ||
        (!(log->modes & MODE_USDT) && (!(log->modes & MODE_ALLOC) || !*event->process.runtime)))
        return;

    struct process_tally *process = process_of(tally, event);

    process->age_ns = process->is_recorded ? process->age_ns : event->process.age_ns;
    process->is_recorded = true;
    process->end_ns = 0;
}

void tally_consume(struct tally *tally, const struct event *event)
{
    if (event->kind == EVENT_SETTINGS) {
        tally->log++;
        if (!(event->settings.modes & MODE_WINDOW))
            g_hash_table_remove_all(tally->places);
    } else if (event->kind == EVENT_PROCESS) {
        add_process(tally, event);
    } else if (event->kind == EVENT_PROCESS_END) {
        process_of(tally, event)->end_ns = event->time_ns;
    } else if (event->kind == EVENT_WINDOW_COUNT) {
        add_windows(tally, event);
    } else if (event->kind == EVENT_WINDOW) {
        enter_window(tally, event);
    } else if (event->kind == EVENT_ALLOC && (tally->recording->settings.modes & MODE_WINDOW ||
                                              rules_have_limits(tally->rules))) {
        add_alloc(tally, event);
    }
}

static void count_windows(const struct tally *tally, struct sieve *sieve,
                          struct tally_tables *tables)
{
    const struct recording *recording = tally->recording;
    const struct rules *rules = tally->rules;
    GHashTableIter iterator;

    g_hash_table_iter_init(&iterator, tally->processes);
    for (void *pid, *value; g_hash_table_iter_next(&iterator, &pid, &value);) {
        const struct process_tally *process = value;
        uint64_t end_ns =
            MIN(process->end_ns ? process->end_ns : UINT64_MAX, recording_kept_to_ns(recording));
        bool is_in_time =
            (!rules->to_ns || recording->start_ns + rules->to_ns > process->start_ns) &&
            (!rules->from_ns || recording_kept_from_ns(recording) < end_ns);

        if (!sieve_keeps_process(sieve, GPOINTER_TO_UINT(pid)))
            continue;
        saturating_add(&tables->windows, process->windows);
        if (!process->is_recorded || !is_in_time)
            continue;
        tables->has_process = true;
        tables->is_past_warmup |= recording->settings.modes & MODE_WINDOW
                                      ? process->has_warm_window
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
    struct judged_site key = {
        {entry->site.pid, entry->site.stack, name_table_type(names, entry->site.type)}};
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

/* Not as they came, since a log holds its threads' events apart. */
static int compare_beginnings(const void *left, const void *right)
{
    const struct place *a = *(struct place *const *)left, *b = *(struct place *const *)right;

    if (a->begin_ns != b->begin_ns)
        return a->begin_ns < b->begin_ns ? -1 : 1;
    return g_strcmp0(a->id, b->id);
}

struct tally_tables tally_tabulate(const struct tally *tally, const struct name_table *names,
                                   struct sieve *sieve)
{
    struct tally_tables tables = {
        .allocating = g_array_new(false, false, sizeof(struct window_row)),
        .judged_sites = g_array_new(false, false, sizeof(struct judged_site)),
    };
    g_autoptr(GHashTable) numbers = g_hash_table_new(NULL, NULL);
    g_autoptr(GTree) sites = g_tree_new_full(site_rows_compare_names, (void *)names, g_free, NULL);
    guint count = 0;
    g_autofree void **entries = g_hash_table_get_keys_as_array(tally->entries, &count);

    count_windows(tally, sieve, &tables);
    qsort(entries, count, sizeof(*entries), compare_beginnings);
    for (guint i = 0; i < count; i++) {
        const struct entry *entry = entries[i];

        if (entry->place.is_judged && sieve_keeps_for_any_code(sieve, entry->site)) {
            const char *type = name_table_type(names, entry->site.type);

            tables.could_break = true;
            if (!tables.handoff_window && handoff_is_type(type)) {
                tables.handoff_type = type;
                tables.handoff_window = entry->place.id;
            }
        }
        if (!sieve_keeps(sieve, entry->site)) {
            if (entry->place.is_judged && sieve_might_keep(sieve, entry->site))
                amount_add(&tables.nameless, entry->amount);
            continue;
        }
        if (entry->place.id)
            add_to_window(tables.allocating, numbers, entry);
        if (!entry->place.is_judged)
            continue;
        amount_add(&tables.judged, entry->amount);
        add_to_site(sites, names, entry);
    }
    g_tree_foreach(sites, append_site, tables.judged_sites);
    g_array_sort(tables.judged_sites, site_rows_compare_amounts); /* stable */
    return tables;
}

void tally_tables_clear(struct tally_tables *tables)
{
    g_clear_pointer(&tables->allocating, g_array_unref);
    g_clear_pointer(&tables->judged_sites, g_array_unref);
}
