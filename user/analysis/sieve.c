#include "sieve.h"

#include "patterns.h"

struct sieve {
    const struct recording *recording;
    const struct threads *threads;
    struct patterns *filters[FILTER_COUNT], *ignored;
    bool has_matched[FILTER_COUNT];
    GArray *ignored_rows;
};

struct site_key sieve_key_of(const struct rules *rules, const struct event *event)
{
    uint32_t tid = rules_have_filter(rules, FILTER_THREAD) ? event->tid : 0;
    struct event_site site = event_site(event);

    return (struct site_key){event->pid, tid, site.type, site.stack};
}

struct site_key sieve_least_key(const struct rules *rules, struct site_key key)
{
    if (!rules_have_filter(rules, FILTER_PROCESS) && !rules_have_filter(rules, FILTER_THREAD))
        key.pid = 0;
    if (!rules_have_filter(rules, FILTER_METHOD) && !(rules->ignored && rules->ignored->len))
        key.stack = STACK_EMPTY;
    return key;
}

struct sieve *sieve_new(const struct recording *recording, const struct threads *threads)
{
    const struct rules *rules = recording->rules;
    struct sieve *sieve = g_new0(struct sieve, 1);

    *sieve = (struct sieve){recording, threads};
    for (int filter = 0; filter < FILTER_COUNT; filter++)
        sieve->filters[filter] = patterns_new(rules->filters[filter], recording->names, true);
    sieve->ignored = patterns_new(rules->ignored, recording->names, false);
    sieve->ignored_rows = g_array_new(false, false, sizeof(struct ignored_row));
    for (guint i = 0; i < patterns_count(sieve->ignored); i++) {
        struct ignored_row row = {name_table_intern(recording->names, rules->ignored->pdata[i])};

        g_array_append_val(sieve->ignored_rows, row);
    }
    return sieve;
}

void sieve_free(struct sieve *sieve)
{
    g_array_unref(sieve->ignored_rows);
    patterns_free(sieve->ignored);
    for (int filter = 0; filter < FILTER_COUNT; filter++)
        patterns_free(sieve->filters[filter]);
    g_free(sieve);
}

static bool is_off(const struct sieve *sieve, enum filter filter)
{
    return !patterns_count(sieve->filters[filter]);
}

static bool note(struct sieve *sieve, enum filter filter, guint first)
{
    bool matches = first < patterns_count(sieve->filters[filter]);

    sieve->has_matched[filter] |= matches;
    return matches;
}

static bool has_name(struct sieve *sieve, enum filter filter, const char *name)
{
    return note(sieve, filter, patterns_first_for_name(sieve->filters[filter], name));
}

static bool has_number(struct sieve *sieve, enum filter filter, uint32_t number)
{
    const GPtrArray *texts = sieve->recording->rules->filters[filter];
    guint first = 0;

    while (first < texts->len &&
           !g_ascii_string_to_unsigned(texts->pdata[first], 10, number, number, NULL, NULL))
        first++;
    return note(sieve, filter, first);
}

bool sieve_keeps_process(struct sieve *sieve, uint32_t pid)
{
    return is_off(sieve, FILTER_PROCESS) || has_number(sieve, FILTER_PROCESS, pid) ||
           has_name(sieve, FILTER_PROCESS, recording_process(sieve->recording, pid)->name);
}

bool sieve_keeps_thread(struct sieve *sieve, uint32_t pid, uint32_t tid)
{
    return sieve_keeps_process(sieve, pid) &&
           (is_off(sieve, FILTER_THREAD) || has_number(sieve, FILTER_THREAD, tid) ||
            has_name(sieve, FILTER_THREAD, threads_name(sieve->threads, pid, tid)));
}

static bool passes_type_filter(struct sieve *sieve, uint32_t type)
{
    return is_off(sieve, FILTER_TYPE) || type == NO_TYPE ||
           has_name(sieve, FILTER_TYPE, name_table_type(sieve->recording->names, type));
}

/* Each filter is asked, so that it is known which of them match nothing. */
static bool passes_filters(struct sieve *sieve, struct site_key key)
{
    bool has_type = passes_type_filter(sieve, key.type);
    bool has_method = is_off(sieve, FILTER_METHOD) ||
                      note(sieve, FILTER_METHOD,
                           patterns_first_for_stack(sieve->filters[FILTER_METHOD], key.stack));

    return sieve_keeps_thread(sieve, key.pid, key.tid) && has_type && has_method;
}

/* NULL if no pattern matches. */
static struct ignored_row *ignoring_row(const struct sieve *sieve, struct site_key key)
{
    if (key.type == NO_TYPE)
        return NULL;

    guint by_type =
        patterns_first_for_name(sieve->ignored, name_table_type(sieve->recording->names, key.type));
    guint by_frame = patterns_first_for_stack(sieve->ignored, key.stack);
    guint first = MIN(by_type, by_frame);

    return first < sieve->ignored_rows->len
               ? &g_array_index(sieve->ignored_rows, struct ignored_row, first)
               : NULL;
}

bool sieve_keeps_type(struct sieve *sieve, uint32_t type)
{
    return passes_type_filter(sieve, type) && !ignoring_row(sieve, (struct site_key){.type = type});
}

bool sieve_keeps(struct sieve *sieve, struct site_key key)
{
    return passes_filters(sieve, key) && !ignoring_row(sieve, key);
}

static bool keeps_site(void *sieve, struct site_key key, struct amount amount)
{
    (void)amount;
    return sieve_keeps(sieve, key);
}

struct site_filter sieve_filter(struct sieve *sieve)
{
    return (struct site_filter){keeps_site, sieve};
}

bool sieve_sift(void *sieve, struct site_key key, struct amount amount)
{
    if (!passes_filters(sieve, key))
        return false;

    struct ignored_row *row = ignoring_row(sieve, key);

    if (row)
        amount_add(&row->amount, amount);
    return !row;
}

const GArray *sieve_ignored(const struct sieve *sieve)
{
    return sieve->ignored_rows;
}

bool sieve_has_no_match(const struct sieve *sieve, enum filter filter)
{
    return !is_off(sieve, filter) && !sieve->has_matched[filter];
}
