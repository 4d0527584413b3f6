#include "patterns.h"

#include "printable.h"

struct patterns {
    const struct name_table *names;
    GPtrArray *specs;   /* for each pattern, a GPtrArray of the ways in which it can match */
    GHashTable *firsts; /* a name -> 1 + the first pattern that matches it, or 1 + none */
};

static GPtrArray *specs_of(const char *text, bool is_loose)
{
    static const char *const befores[] = {"", "*.", "*+"};
    static const char *const afters[] = {"", " (*)", ".dll", ".exe"};
    GPtrArray *specs = g_ptr_array_new_with_free_func((GDestroyNotify)g_pattern_spec_free);
    g_autofree char *clean = printable(text), *lower = g_utf8_strdown(clean, -1);

    for (size_t b = 0; b < (is_loose ? G_N_ELEMENTS(befores) : 1); b++) {
        for (size_t a = 0; a < (is_loose ? G_N_ELEMENTS(afters) : 1); a++) {
            g_autofree char *whole = g_strconcat(befores[b], lower, afters[a], NULL);

            g_ptr_array_add(specs, g_pattern_spec_new(whole));
        }
    }
    return specs;
}

struct patterns *patterns_new(const GPtrArray *texts, const struct name_table *names, bool is_loose)
{
    struct patterns *patterns = g_new0(struct patterns, 1);

    patterns->names = names;
    patterns->specs = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    patterns->firsts = g_hash_table_new(NULL, NULL);
    for (guint i = 0; texts && i < texts->len; i++)
        g_ptr_array_add(patterns->specs, specs_of(texts->pdata[i], is_loose));
    return patterns;
}

void patterns_free(struct patterns *patterns)
{
    g_hash_table_unref(patterns->firsts);
    g_ptr_array_unref(patterns->specs);
    g_free(patterns);
}

guint patterns_count(const struct patterns *patterns)
{
    return patterns->specs->len;
}

static bool any_matches(const GPtrArray *specs, const char *lower)
{
    for (guint i = 0; i < specs->len; i++) {
        if (g_pattern_spec_match_string(specs->pdata[i], lower))
            return true;
    }
    return false;
}

guint patterns_first_for_name(struct patterns *patterns, const char *name)
{
    const GPtrArray *specs = patterns->specs;
    guint first = GPOINTER_TO_UINT(g_hash_table_lookup(patterns->firsts, name));

    if (first || !specs->len)
        return first ? first - 1 : 0;

    g_autofree char *compiled = g_utf8_strdown(name, -1);
    g_autofree char *source = g_utf8_strdown(name_table_in_source(patterns->names, name), -1);

    while (first < specs->len && !any_matches(specs->pdata[first], compiled) &&
           !any_matches(specs->pdata[first], source))
        first++;
    g_hash_table_insert(patterns->firsts, (char *)name, GUINT_TO_POINTER(first + 1));
    return first;
}

guint patterns_first_for_stack(struct patterns *patterns, uint32_t stack)
{
    const char *frames[MAX_STACK_DEPTH];
    guint first = patterns->specs->len;

    for (size_t depth = first ? name_table_frames(patterns->names, stack, frames) : 0; depth--;) {
        guint by_frame = patterns_first_for_name(patterns, frames[depth]);

        first = MIN(first, by_frame);
    }
    return first;
}
