#include "patterns.h"

#include "name_match.h"
#include "printable.h"

enum name_kind {
    NAME_WHOLE,
    NAME_MAY_BE_CUT,
    NAME_WITH_SIGNATURE, /* only for a pattern that has one, or `*string*` would match far more */
    NAME_KIND_COUNT,
};

struct pattern {
    GPtrArray *specs; /* the ways in which it can match */
    char *text;       /* folded */
    bool has_signature;
    enum pattern_result result;
};

struct patterns {
    const struct name_table *names;
    GArray *all;
    /* A name -> 1 + the first pattern that matches it, or 1 + none. */
    GHashTable *firsts[NAME_KIND_COUNT];
    bool has_signatures;
};

static struct pattern pattern_of(Arena *arena, const char *text, bool is_loose)
{
    static const char *const befores[] = {"", "*.", "*+"};
    static const char *const afters[] = {"", " (*)", ".dll", ".exe"};
    g_autofree char *clean = printable(text);
    GPtrArray *specs = g_ptr_array_new_with_free_func((GDestroyNotify)g_pattern_spec_free);
    struct pattern pattern = {ARENA_KEEP(arena, specs, g_ptr_array_unref),
                              arena_own(arena, name_folded(clean), g_free)};
    const char *bracket = strchr(clean, '(');

    pattern.has_signature = bracket && bracket > clean && bracket[-1] != ' ';
    for (size_t b = 0; b < (is_loose ? G_N_ELEMENTS(befores) : 1); b++) {
        for (size_t a = 0; a < (is_loose ? G_N_ELEMENTS(afters) : 1); a++) {
            g_autofree char *whole = g_strconcat(befores[b], pattern.text, afters[a], NULL);

            g_ptr_array_add(pattern.specs, g_pattern_spec_new(whole));
        }
    }
    return pattern;
}

struct patterns *patterns_new(Arena *arena, const GPtrArray *texts, const struct name_table *names,
                              bool is_loose)
{
    struct patterns patterns = {names, ARENA_ROWS(arena, pattern)};

    for (int kind = 0; kind < NAME_KIND_COUNT; kind++)
        patterns.firsts[kind] = arena_map(arena, NULL);
    for (guint i = 0; texts && i < texts->len; i++) {
        struct pattern pattern = pattern_of(arena, texts->pdata[i], is_loose);

        patterns.has_signatures |= pattern.has_signature;
        g_array_append_val(patterns.all, pattern);
    }
    return ARENA_COPY(arena, patterns);
}

guint patterns_count(const struct patterns *patterns)
{
    return patterns->all->len;
}

static struct pattern *pattern_at(const struct patterns *patterns, guint index)
{
    return &g_array_index(patterns->all, struct pattern, index);
}

static bool matches(const struct pattern *pattern, const char *folded)
{
    for (guint i = 0; i < pattern->specs->len; i++) {
        if (g_pattern_spec_match_string(pattern->specs->pdata[i], folded))
            return true;
    }
    return false;
}

/* A `*` stands for none of the stem, or any pattern with one would match every name that is cut. */
static bool goes_on_from(const struct pattern *pattern, const char *stem)
{
    const char *text = pattern->text;

    for (; *stem; stem = g_utf8_next_char(stem), text = g_utf8_next_char(text)) {
        if (*text != '?' && g_utf8_get_char(text) != g_utf8_get_char(stem))
            return false;
    }
    return *text;
}

bool patterns_match_text(const struct patterns *patterns, guint index, const char *text)
{
    g_autofree char *folded = name_folded(text);

    return matches(pattern_at(patterns, index), folded);
}

static guint first_for(struct patterns *patterns, const char *name, enum name_kind kind)
{
    GHashTable *firsts = patterns->firsts[kind];
    guint first = GPOINTER_TO_UINT(g_hash_table_lookup(firsts, name));

    if (first || !patterns->all->len)
        return first ? first - 1 : 0;

    g_autofree char *compiled = name_folded(name);
    g_autofree char *source = name_folded(name_table_in_source(patterns->names, name));
    g_autofree char *stem = kind == NAME_MAY_BE_CUT ? name_stem_if_cut(name) : NULL;
    g_autofree char *folded_stem = stem ? name_folded(stem) : NULL;

    first = patterns->all->len;
    for (guint i = first; i--;) {
        struct pattern *pattern = pattern_at(patterns, i);

        if (kind == NAME_WITH_SIGNATURE && !pattern->has_signature)
            continue;
        if (matches(pattern, compiled) || matches(pattern, source))
            pattern->result = pattern->result ? pattern->result : PATTERN_MATCHED;
        else if (stem && goes_on_from(pattern, folded_stem))
            pattern->result = PATTERN_MATCHED_CUT_NAME;
        else
            continue;
        first = i;
    }
    g_hash_table_insert(firsts, (char *)name, GUINT_TO_POINTER(first + 1));
    return first;
}

guint patterns_first_for_name(struct patterns *patterns, const char *name)
{
    return first_for(patterns, name, NAME_WHOLE);
}

guint patterns_first_for_kernel_name(struct patterns *patterns, const char *name)
{
    return first_for(patterns, name, NAME_MAY_BE_CUT);
}

guint patterns_first_for_stack(struct patterns *patterns, uint32_t stack)
{
    const char *frames[MAX_STACK_DEPTH];
    guint first = patterns->all->len;

    for (size_t depth = first ? name_table_frames(patterns->names, stack, frames) : 0; depth--;) {
        guint by_frame = patterns_first_for_name(patterns, frames[depth]);

        first = MIN(first, by_frame);
    }
    if (!patterns->has_signatures)
        return first;
    for (size_t left = name_table_signed_frames(patterns->names, stack, frames); left--;) {
        guint by_frame = first_for(patterns, frames[left], NAME_WITH_SIGNATURE);

        first = MIN(first, by_frame);
    }
    return first;
}

bool patterns_have_number(struct patterns *patterns, uint32_t number)
{
    bool has_number = false;

    for (guint i = 0; i < patterns->all->len; i++) {
        struct pattern *pattern = pattern_at(patterns, i);

        if (!g_ascii_string_to_unsigned(pattern->text, 10, number, number, NULL, NULL))
            continue;
        pattern->result = PATTERN_MATCHED;
        has_number = true;
    }
    return has_number;
}

enum pattern_result patterns_result(const struct patterns *patterns, guint index)
{
    return pattern_at(patterns, index)->result;
}
