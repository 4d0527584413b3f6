#include "live_history.h"

#include "saturate.h"

#include <allocbpf/units.h>

/* The change in each step, modulo 2^64. */
struct changes {
    struct site_key key;
    uint64_t bytes[MAX_LIVE_STEPS], counts[MAX_LIVE_STEPS];
};

struct live_history {
    const struct recording *recording;
    uint64_t step_ns;
    GHashTable *set; /* of struct changes */
};

struct live_history *live_history_new(const struct recording *recording)
{
    struct live_history history = {recording, NS_PER_S / MAX_LIVE_STEPS, site_set_new()};

    return g_memdup2(&history, sizeof(history));
}

void live_history_free(struct live_history *history)
{
    g_hash_table_unref(history->set);
    g_free(history);
}

static void join_pairs(uint64_t steps[static MAX_LIVE_STEPS])
{
    for (size_t step = 0; step < MAX_LIVE_STEPS; step++)
        steps[step] = 2 * step < MAX_LIVE_STEPS ? steps[2 * step] + steps[2 * step + 1] : 0;
}

static size_t step_at(struct live_history *history, uint64_t time_ns)
{
    const struct recording *recording = history->recording;
    uint64_t offset_ns = saturating_span(recording_kept_from_ns(recording),
                                         MIN(time_ns, recording_kept_to_ns(recording)));
    GHashTableIter iterator;

    for (; offset_ns / history->step_ns >= MAX_LIVE_STEPS; history->step_ns *= 2) {
        g_hash_table_iter_init(&iterator, history->set);
        for (struct changes *changes; g_hash_table_iter_next(&iterator, (void **)&changes, NULL);) {
            join_pairs(changes->bytes);
            join_pairs(changes->counts);
        }
    }
    return offset_ns / history->step_ns;
}

void live_history_add(struct live_history *history, struct site_key key, uint64_t time_ns,
                      struct amount amount, bool is_removal)
{
    size_t step = step_at(history, time_ns);
    struct changes *changes = site_set_get(
        history->set, sieve_least_key(history->recording->rules, key), sizeof(*changes));

    changes->bytes[step] += is_removal ? -amount.bytes : amount.bytes;
    changes->counts[step] += is_removal ? -amount.count : amount.count;
}

/* In a damaged log, more can be gone than has come. */
static void sum_up(uint64_t steps[static MAX_LIVE_STEPS])
{
    uint64_t sum = 0;

    for (size_t step = 0; step < MAX_LIVE_STEPS; step++) {
        sum += steps[step];
        steps[step] = sum > INT64_MAX ? 0 : sum;
    }
}

static int compare_peaks(const void *left, const void *right)
{
    const struct live_series *a = *(void *const *)left, *b = *(void *const *)right;

    if (a->most_bytes != b->most_bytes)
        return a->most_bytes > b->most_bytes ? -1 : 1;
    return strcmp(a->name, b->name);
}

static void add_changes(struct live_series *series, const struct changes *changes)
{
    for (size_t step = 0; step < MAX_LIVE_STEPS; step++) {
        series->bytes[step] += changes->bytes[step];
        series->counts[step] += changes->counts[step];
    }
}

void live_history_tabulate(struct live_history *history, const struct name_table *names,
                           struct sieve *sieve, struct lifetime_tables *tables)
{
    g_autoptr(GHashTable) by_name = g_hash_table_new(NULL, NULL);
    GHashTableIter iterator;

    tables->step_count = step_at(history, UINT64_MAX) + 1;
    tables->step_ns = history->step_ns;
    tables->series = g_ptr_array_new_with_free_func(g_free);
    g_hash_table_iter_init(&iterator, history->set);
    for (struct changes *changes; g_hash_table_iter_next(&iterator, (void **)&changes, NULL);) {
        const char *name = name_table_type(names, changes->key.type);
        struct live_series *series = g_hash_table_lookup(by_name, name);

        if (!sieve_keeps(sieve, changes->key))
            continue;
        if (!series) {
            series = g_new0(struct live_series, 1);
            series->name = name;
            g_hash_table_insert(by_name, (char *)name, series);
            g_ptr_array_add(tables->series, series);
        }
        add_changes(series, changes);
    }
    for (guint i = 0; i < tables->series->len; i++) {
        struct live_series *series = tables->series->pdata[i];

        sum_up(series->bytes);
        sum_up(series->counts);
        for (size_t step = 0; step < tables->step_count; step++)
            series->most_bytes = MAX(series->most_bytes, series->bytes[step]);
    }
    g_ptr_array_sort(tables->series, compare_peaks);
}
