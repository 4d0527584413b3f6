#include "calls.h"

#include "saturate.h"
#include "word_keys.h"

/* A probe's cost is a mean, so the time between two may be less. That is owed to later times, or
 * noise would only ever add. */
#define MAX_OWED_PROBES 16

struct calling_thread {
    uint64_t last_ns, owed_ns;
};

struct calls {
    const struct recording *recording;
    struct sites *sites;
    GHashTable *threads; /* event_thread -> struct calling_thread */
};

struct calls *calls_new(const struct recording *recording)
{
    struct calls calls = {recording, sites_new(),
                          g_hash_table_new_full(hash_word, NULL, NULL, g_free)};

    return g_memdup2(&calls, sizeof(calls));
}

void calls_free(struct calls *calls)
{
    g_hash_table_unref(calls->threads);
    sites_free(calls->sites);
    g_free(calls);
}

static uint64_t part_of(uint64_t number, uint64_t part, uint64_t whole)
{
    return part < whole ? (uint64_t)((unsigned __int128)number * part / whole) : number;
}

/* The time since the thread's last step. */
static struct amount time_before(const struct calls *calls, struct calling_thread *thread,
                                 const struct event *event)
{
    uint64_t begin_ns = thread->last_ns, whole_ns = saturating_span(begin_ns, event->time_ns),
             kept_ns = whole_ns;
    uint64_t off_ns = MIN(event->call.off_ns, whole_ns), on_ns = whole_ns - off_ns;
    uint64_t cost_ns = MIN(event->call.cost_ns, INT64_MAX / MAX_OWED_PROBES),
             due_ns = thread->owed_ns + cost_ns;

    thread->owed_ns = MIN(saturating_span(on_ns, due_ns), MAX_OWED_PROBES * cost_ns);
    on_ns = saturating_span(due_ns, on_ns);
    if (!recording_clip(calls->recording, &begin_ns, &kept_ns))
        return (struct amount){0};
    return (struct amount){part_of(on_ns + off_ns, kept_ns, whole_ns), 0,
                           part_of(on_ns, kept_ns, whole_ns)};
}

void calls_add(struct calls *calls, const struct event *event)
{
    void *id = GSIZE_TO_POINTER(event_thread(event));
    struct calling_thread *thread = g_hash_table_lookup(calls->threads, id);
    struct site_key key = sieve_key_of(calls->recording->rules, event);
    const struct event_call *call = &event->call;

    if (!thread)
        g_hash_table_insert(calls->threads, id, thread = g_new0(struct calling_thread, 1));
    if (call->step == CALL_ENTER && recording_keeps_time(calls->recording, event->time_ns))
        sites_add(calls->sites, key, (struct amount){.count = 1});
    key.stack = call_is_entry(call) ? call->caller : call->stack;

    struct amount time = key.stack && call->step != CALL_CARRIED ? time_before(calls, thread, event)
                                                                 : (struct amount){0};

    if (time.bytes)
        sites_add(calls->sites, key, time);
    thread->last_ns = event->time_ns;
}

struct pair {
    struct caller_row row;
    guint last_site; /* from 1 */
};

static guint hash_pair(const void *key)
{
    const struct caller_row *row = key;

    return g_direct_hash(row->caller) * 0x9e3779b1U + g_direct_hash(row->callee);
}

static gboolean pairs_equal(const void *left, const void *right)
{
    const struct caller_row *a = left, *b = right;

    return a->caller == b->caller && a->callee == b->callee;
}

static int compare_callers(const void *left, const void *right)
{
    const struct caller_row *a = left, *b = right;
    int order = amounts_compare(a->amount, b->amount);

    order = order ? order : strcmp(a->caller, b->caller);
    return order ? order : strcmp(a->callee, b->callee);
}

static void add_pairs(GHashTable *pairs, const struct name_table *names,
                      const struct site_row *site, guint number)
{
    const char *frames[MAX_STACK_DEPTH];
    size_t depth = name_table_frames(names, site->stack, frames);

    for (size_t i = 0; i + 1 < depth; i++) {
        struct pair key = {{frames[i + 1], frames[i]}}, *pair = g_hash_table_lookup(pairs, &key);

        if (!pair)
            g_hash_table_add(pairs, pair = g_memdup2(&key, sizeof(key)));
        if (pair->last_site != number)
            amount_add(&pair->row.amount,
                       (struct amount){site->amount.bytes, i ? 0 : site->amount.count,
                                       site->amount.samples});
        pair->last_site = number;
    }
}

struct call_tables calls_tabulate(const struct calls *calls, const struct name_table *names,
                                  struct sieve *sieve)
{
    struct call_tables tables = {sites_tabulate(calls->sites, names, sieve_filter(sieve)),
                                 g_array_new(false, false, sizeof(struct caller_row))};
    g_autoptr(GHashTable) pairs = g_hash_table_new_full(hash_pair, pairs_equal, g_free, NULL);
    GHashTableIter iterator;

    for (guint i = 0; i < tables.sites.sites->len; i++)
        add_pairs(pairs, names, &g_array_index(tables.sites.sites, struct site_row, i), i + 1);
    g_hash_table_iter_init(&iterator, pairs);
    for (struct pair *pair; g_hash_table_iter_next(&iterator, (void **)&pair, NULL);)
        g_array_append_val(tables.callers, pair->row);
    g_array_sort(tables.callers, compare_callers);
    return tables;
}

void call_tables_clear(struct call_tables *tables)
{
    site_tables_clear(&tables->sites);
    g_array_unref(tables->callers);
}
