#include "sieve.h"

struct sieve {
    const struct recording *recording;
    const struct threads *threads;
    struct patterns *filters[FILTER_COUNT], *ignored;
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

static bool has_name(struct sieve *sieve, enum filter filter, const char *name, bool is_kernels)
{
    struct patterns *patterns = sieve->filters[filter];
    guint first = is_kernels ? patterns_first_for_kernel_name(patterns, name)
                             : patterns_first_for_name(patterns, name);

    return first < patterns_count(patterns);
}

/* Here and below every pattern is asked, so that it is known which of them match nothing. */
bool sieve_keeps_process(struct sieve *sieve, uint32_t pid)
{
    if (is_off(sieve, FILTER_PROCESS))
        return true;

    const struct process_row *row = recording_process(sieve->recording, pid);
    bool has_number =
        patterns_have_number(sieve->filters[FILTER_PROCESS], recording_pid(sieve->recording, pid));

    /* One that could not be read has only the kernel's name, and no runtime. */
    return has_name(sieve, FILTER_PROCESS, row->name, !*row->runtime) || has_number;
}

static bool passes_thread_filter(struct sieve *sieve, uint32_t pid, uint32_t tid)
{
    if (is_off(sieve, FILTER_THREAD))
        return true;

    bool passes =
        patterns_have_number(sieve->filters[FILTER_THREAD], threads_real_id(sieve->threads, tid));
    const char *name = NULL;

    for (guint n = 0; (name = threads_nth_name(sieve->threads, pid, tid, n)); n++)
        passes |= has_name(sieve, FILTER_THREAD, name, true);
    return passes;
}

bool sieve_keeps_thread(struct sieve *sieve, uint32_t pid, uint32_t tid)
{
    return sieve_keeps_process(sieve, pid) && passes_thread_filter(sieve, pid, tid);
}

static bool passes_type_filter(struct sieve *sieve, uint32_t type)
{
    return is_off(sieve, FILTER_TYPE) || type == NO_TYPE ||
           has_name(sieve, FILTER_TYPE, name_table_type(sieve->recording->names, type), false);
}

static bool passes_method_filter(struct sieve *sieve, uint32_t stack)
{
    struct patterns *patterns = sieve->filters[FILTER_METHOD];

    return is_off(sieve, FILTER_METHOD) ||
           patterns_first_for_stack(patterns, stack) < patterns_count(patterns);
}

static bool passes_filters(struct sieve *sieve, struct site_key key)
{
    if (!sieve_keeps_process(sieve, key.pid))
        return false;

    bool has_type = passes_type_filter(sieve, key.type);
    bool has_method = passes_method_filter(sieve, key.stack);

    return passes_thread_filter(sieve, key.pid, key.tid) && has_type && has_method;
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

bool sieve_keeps_for_any_code(struct sieve *sieve, struct site_key key)
{
    return sieve_keeps_thread(sieve, key.pid, key.tid) && !ignoring_row(sieve, key);
}

static bool is_missing(const char *name)
{
    return !strcmp(name, NAME_UNKNOWN) || !strcmp(name, NAME_TRUNCATED);
}

static bool lacks_frames(const struct name_table *names, uint32_t stack)
{
    const char *frames[MAX_STACK_DEPTH];
    size_t depth = name_table_frames(names, stack, frames);

    while (depth && !is_missing(frames[depth - 1]))
        depth--;
    return depth;
}

static bool has_only_numbers(const GPtrArray *texts)
{
    for (guint i = 0; i < texts->len; i++) {
        if (!g_ascii_string_to_unsigned(texts->pdata[i], 10, 0, UINT32_MAX, NULL, NULL))
            return false;
    }
    return true;
}

bool sieve_might_keep(struct sieve *sieve, struct site_key key)
{
    const struct name_table *names = sieve->recording->names;

    return sieve_keeps_process(sieve, key.pid) && !ignoring_row(sieve, key) &&
           (passes_thread_filter(sieve, key.pid, key.tid) ||
            (is_missing(threads_name(sieve->threads, key.pid, key.tid)) &&
             !has_only_numbers(sieve->recording->rules->filters[FILTER_THREAD]))) &&
           (passes_type_filter(sieve, key.type) || is_missing(name_table_type(names, key.type))) &&
           (passes_method_filter(sieve, key.stack) || lacks_frames(names, key.stack));
}

enum pattern_result sieve_result(const struct sieve *sieve, enum filter filter, guint pattern)
{
    return patterns_result(sieve->filters[filter], pattern);
}
