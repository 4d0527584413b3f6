#include "loaded.h"

#include "patterns.h"
#include "printable.h"
#include "source_names.h"

struct loaded {
    struct patterns *filters[FILTER_COUNT];
    GHashTable *processes; /* PID -> for each pattern of --type and then of --method, a bool */
};

struct loaded *loaded_new(const struct recording *recording)
{
    struct loaded *loaded = ARENA_NEW(recording->arena, loaded);

    for (int kind = FILTER_TYPE; kind <= FILTER_METHOD; kind++)
        loaded->filters[kind] =
            patterns_new(recording->arena, recording->rules->filters[kind], recording->names, true);
    loaded->processes = arena_map(recording->arena, g_free);
    return loaded;
}

static guint place_of(const struct loaded *loaded, enum filter_kind kind, guint pattern)
{
    return pattern + (kind == FILTER_METHOD ? patterns_count(loaded->filters[FILTER_TYPE]) : 0);
}

/* The list does not say whether a state machine is async. */
static bool matches(const struct patterns *patterns, guint index, const struct event_loaded *loaded)
{
    g_autofree char *compiled = printable(loaded->name);
    g_autofree char *source = loaded->is_type ? source_name_of_type(compiled)
                                              : source_name_of_method(compiled, FORM_UNKNOWN);
    g_autofree char *as_async =
        loaded->is_type ? NULL : source_name_of_method(compiled, FORM_ASYNC);

    return patterns_match_text(patterns, index, compiled) ||
           (source && patterns_match_text(patterns, index, source)) ||
           (as_async && patterns_match_text(patterns, index, as_async));
}

void loaded_add(struct loaded *loaded, const struct event *event)
{
    enum filter_kind kind = event->loaded.is_type ? FILTER_TYPE : FILTER_METHOD;
    bool *has_matched = g_hash_table_lookup(loaded->processes, GUINT_TO_POINTER(event->pid));

    if (!has_matched) {
        guint count = patterns_count(loaded->filters[FILTER_METHOD]);

        has_matched = g_new0(bool, place_of(loaded, FILTER_METHOD, count) + 1);
        g_hash_table_insert(loaded->processes, GUINT_TO_POINTER(event->pid), has_matched);
    }
    for (guint i = 0; i < patterns_count(loaded->filters[kind]); i++) {
        bool *flag = &has_matched[place_of(loaded, kind, i)];

        *flag = *flag || matches(loaded->filters[kind], i, &event->loaded);
    }
}

bool loaded_matches(const struct loaded *loaded, struct loaded_match match)
{
    const bool *has_matched = g_hash_table_lookup(loaded->processes, GUINT_TO_POINTER(match.pid));

    return has_matched && loaded->filters[match.kind] &&
           has_matched[place_of(loaded, match.kind, match.pattern)];
}

bool loaded_is_listed(const struct loaded *loaded, uint32_t pid)
{
    return g_hash_table_contains(loaded->processes, GUINT_TO_POINTER(pid));
}
