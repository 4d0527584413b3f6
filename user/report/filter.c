#include "filter.h"

struct filter {
    const struct recording *recording;
    struct patterns *kept[FILTER_COUNT], *ignored;
    struct patterns *uncut; /* those for methods, on physical stacks */
    GArray *ignored_rows;
    GHashTable *templates; /* a route -> the same without its HTTP method and its action */
    const char
        *no_request; /* NULL unless --route spells it out, so that `*` is only for requests */
};

struct site_key filter_least_key(const struct rules *rules, struct site_key key)
{
    if (!rules_have_filter(rules, FILTER_PROCESS) && !rules_have_filter(rules, FILTER_THREAD))
        key.pid = 0;
    if (!rules_have_filter(rules, FILTER_METHOD) && !(rules->ignored && rules->ignored->len))
        key.stack = STACK_EMPTY;
    if (!rules_have_filter(rules, FILTER_THREAD) && !rules_have_filter(rules, FILTER_ROUTE))
        key.labels = 0;
    return key;
}

struct filter *filter_new(Arena *arena, const struct recording *recording)
{
    const struct rules *rules = recording->rules;
    struct filter *filter = ARENA_NEW(arena, filter);

    *filter = (struct filter){recording};
    for (int kind = 0; kind < FILTER_COUNT; kind++)
        filter->kept[kind] =
            patterns_new(arena, rules->filters[kind], recording->names, kind != FILTER_ROUTE);
    filter->templates = arena_map(arena, NULL);
    if (rules_have_filter(rules, FILTER_ROUTE) &&
        g_ptr_array_find_with_equal_func(rules->filters[FILTER_ROUTE], NAME_NO_REQUEST, g_str_equal,
                                         NULL))
        filter->no_request = name_table_intern(recording->names, NAME_NO_REQUEST);
    filter->uncut = patterns_new(arena, rules->filters[FILTER_METHOD],
                                 name_table_physical(recording->names), true);
    filter->ignored = patterns_new(arena, rules->ignored, recording->names, false);
    filter->ignored_rows = ARENA_ROWS(arena, ignored_row);
    for (guint i = 0; i < patterns_count(filter->ignored); i++) {
        struct ignored_row row = {name_table_intern(recording->names, rules->ignored->pdata[i])};

        g_array_append_val(filter->ignored_rows, row);
    }
    return filter;
}

static bool is_off(const struct filter *filter, enum filter_kind kind)
{
    return !patterns_count(filter->kept[kind]);
}

static bool has_name(struct filter *filter, enum filter_kind kind, const char *name,
                     bool is_kernels)
{
    struct patterns *patterns = filter->kept[kind];
    guint first = is_kernels ? patterns_first_for_kernel_name(patterns, name)
                             : patterns_first_for_name(patterns, name);

    return first < patterns_count(patterns);
}

/* Here and below every pattern is asked, so that it is known which of them match nothing. */
bool filter_keeps_process(struct filter *filter, uint32_t pid)
{
    if (is_off(filter, FILTER_PROCESS))
        return true;

    const struct process_row *row = recording_process(filter->recording, pid);
    bool has_number =
        patterns_have_number(filter->kept[FILTER_PROCESS], recording_pid(filter->recording, pid));

    /* One that could not be read has only the kernel's name, and no runtime. */
    return has_name(filter, FILTER_PROCESS, row->name, !*row->runtime) || has_number;
}

static bool passes_thread_filter(struct filter *filter, uint32_t pid, uint32_t tid)
{
    if (is_off(filter, FILTER_THREAD))
        return true;

    bool passes = patterns_have_number(filter->kept[FILTER_THREAD],
                                       threads_real_id(filter->recording->threads, tid));
    const char *name = NULL;

    for (guint n = 0; (name = threads_nth_name(filter->recording->threads, pid, tid, n)); n++)
        passes |= has_name(filter, FILTER_THREAD, name, true);
    return passes;
}

bool filter_keeps_thread(struct filter *filter, uint32_t pid, uint32_t tid)
{
    return filter_keeps_process(filter, pid) && passes_thread_filter(filter, pid, tid);
}

static bool passes_type_filter(struct filter *filter, uint32_t type)
{
    return is_off(filter, FILTER_TYPE) || type == NO_TYPE ||
           has_name(filter, FILTER_TYPE, name_table_type(filter->recording->names, type), false);
}

static bool passes_method_filter(struct filter *filter, uint32_t stack)
{
    struct patterns *patterns = filter->kept[FILTER_METHOD];

    return is_off(filter, FILTER_METHOD) ||
           patterns_first_for_stack(patterns, stack) < patterns_count(patterns);
}

static const char *template_of(struct filter *filter, const char *route)
{
    const char *template = g_hash_table_lookup(filter->templates, route);

    if (template)
        return template;

    const char *space = *route == '[' ? NULL : strchr(route, ' ');
    const char *start = space ? space + 1 : route;
    const char *action = g_str_has_suffix(start, ")") ? g_strrstr(start, " (") : NULL;
    g_autofree char *text = g_strndup(start, action ? (size_t)(action - start) : strlen(start));

    template = name_table_intern(filter->recording->names, text);
    g_hash_table_insert(filter->templates, (char *)route, (char *)template);
    return template;
}

static bool passes_route_filter(struct filter *filter, struct site_key key)
{
    if (is_off(filter, FILTER_ROUTE))
        return true;

    const char *route = site_key_route(filter->recording, key);

    if (!route)
        return filter->no_request && has_name(filter, FILTER_ROUTE, filter->no_request, false);

    bool has_template = has_name(filter, FILTER_ROUTE, template_of(filter, route), false);

    return has_name(filter, FILTER_ROUTE, route, false) || has_template;
}

bool filter_keeps_route(struct filter *filter, struct site_key key)
{
    return filter_keeps_process(filter, key.pid) && passes_route_filter(filter, key);
}

static bool passes_filters(struct filter *filter, struct site_key key)
{
    if (!filter_keeps_process(filter, key.pid))
        return false;

    bool has_type = passes_type_filter(filter, key.type);
    bool has_method = passes_method_filter(filter, key.stack);
    bool has_route = passes_route_filter(filter, key);

    return passes_thread_filter(filter, key.pid, site_key_tid(filter->recording, key)) &&
           has_type && has_method && has_route;
}

/* NULL if no pattern matches. */
static struct ignored_row *ignoring_row(const struct filter *filter, struct site_key key)
{
    if (key.type == NO_TYPE)
        return NULL;

    guint by_type = patterns_first_for_name(filter->ignored,
                                            name_table_type(filter->recording->names, key.type));
    guint by_frame = patterns_first_for_stack(filter->ignored, key.stack);
    guint first = MIN(by_type, by_frame);

    return first < filter->ignored_rows->len
               ? &g_array_index(filter->ignored_rows, struct ignored_row, first)
               : NULL;
}

bool filter_keeps_type(struct filter *filter, uint32_t type)
{
    return passes_type_filter(filter, type) &&
           !ignoring_row(filter, (struct site_key){.type = type});
}

bool filter_keeps(struct filter *filter, struct site_key key)
{
    return passes_filters(filter, key) && !ignoring_row(filter, key);
}

void filter_count_ignored(struct filter *filter, struct site_key key, struct amount amount)
{
    struct ignored_row *row = passes_filters(filter, key) ? ignoring_row(filter, key) : NULL;

    if (row)
        amount_add(&row->amount, amount);
}

const GArray *filter_ignored(const struct filter *filter)
{
    return filter->ignored_rows;
}

bool filter_keeps_for_any_code(struct filter *filter, struct site_key key)
{
    return filter_keeps_thread(filter, key.pid, site_key_tid(filter->recording, key)) &&
           passes_route_filter(filter, key) && !ignoring_row(filter, key);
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

/* It may have been waiting for the work that ran on top of it, as a message loop does. */
static bool might_have_method(struct filter *filter, uint32_t stack)
{
    return lacks_frames(name_table_physical(filter->recording->names), stack) ||
           patterns_first_for_stack(filter->uncut, stack) < patterns_count(filter->uncut);
}

static bool has_only_numbers(const GPtrArray *texts)
{
    for (guint i = 0; i < texts->len; i++) {
        if (!g_ascii_string_to_unsigned(texts->pdata[i], 10, 0, UINT32_MAX, NULL, NULL))
            return false;
    }
    return true;
}

bool filter_might_keep(struct filter *filter, struct site_key key)
{
    const struct name_table *names = filter->recording->names;

    return filter_keeps_route(filter, key) && !ignoring_row(filter, key) &&
           (passes_thread_filter(filter, key.pid, site_key_tid(filter->recording, key)) ||
            (is_missing(threads_name(filter->recording->threads, key.pid,
                                     site_key_tid(filter->recording, key))) &&
             !has_only_numbers(filter->recording->rules->filters[FILTER_THREAD]))) &&
           (passes_type_filter(filter, key.type) || is_missing(name_table_type(names, key.type))) &&
           (passes_method_filter(filter, key.stack) || might_have_method(filter, key.stack));
}

enum pattern_result filter_result(const struct filter *filter, enum filter_kind kind, guint pattern)
{
    return patterns_result(filter->kept[kind], pattern);
}
