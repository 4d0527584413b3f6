#include "ignore.h"

struct ignore {
    const struct name_table *names;
    GPtrArray *specs;
    GArray *rows;       /* struct ignored_row, one for each */
    GHashTable *firsts; /* an interned name -> 1 + the first pattern that matches it, or 1 + none */
};

struct ignore *ignore_new(const GPtrArray *patterns, struct name_table *names)
{
    struct ignore *ignore = g_new0(struct ignore, 1);

    ignore->names = names;
    ignore->specs = g_ptr_array_new_with_free_func((GDestroyNotify)g_pattern_spec_free);
    ignore->rows = g_array_new(false, false, sizeof(struct ignored_row));
    ignore->firsts = g_hash_table_new(NULL, NULL);
    for (guint i = 0; patterns && i < patterns->len; i++) {
        struct ignored_row row = {name_table_intern(names, patterns->pdata[i])};
        g_autofree char *lower = g_ascii_strdown(row.pattern, -1);

        g_ptr_array_add(ignore->specs, g_pattern_spec_new(lower));
        g_array_append_val(ignore->rows, row);
    }
    return ignore;
}

void ignore_free(struct ignore *ignore)
{
    if (!ignore)
        return;
    g_hash_table_unref(ignore->firsts);
    g_array_unref(ignore->rows);
    g_ptr_array_unref(ignore->specs);
    g_free(ignore);
}

/* These two give the number of patterns if none matches. */
static guint first_for_name(struct ignore *ignore, const char *name)
{
    guint first = GPOINTER_TO_UINT(g_hash_table_lookup(ignore->firsts, name));

    if (first)
        return first - 1;

    g_autofree char *lower = g_ascii_strdown(name, -1);

    while (first < ignore->specs->len &&
           !g_pattern_spec_match_string(ignore->specs->pdata[first], lower))
        first++;
    g_hash_table_insert(ignore->firsts, (char *)name, GUINT_TO_POINTER(first + 1));
    return first;
}

static guint first_for_site(struct ignore *ignore, uint32_t type, uint32_t stack)
{
    const char *frames[MAX_STACK_DEPTH];
    guint first = first_for_name(ignore, name_table_type(ignore->names, type));

    for (size_t depth = first ? name_table_frames(ignore->names, stack, frames) : 0; depth--;) {
        guint by_frame = first_for_name(ignore, frames[depth]);

        first = MIN(first, by_frame);
    }
    return first;
}

bool ignore_matches(struct ignore *ignore, uint32_t type, uint32_t stack)
{
    return first_for_site(ignore, type, stack) < ignore->specs->len;
}

static bool keep(void *context, uint32_t type, uint32_t stack, struct amount amount)
{
    struct ignore *ignore = context;
    guint first = first_for_site(ignore, type, stack);

    if (first < ignore->rows->len)
        amount_add(&g_array_index(ignore->rows, struct ignored_row, first).amount, amount);
    return first == ignore->rows->len;
}

struct site_tables ignore_tabulate(struct ignore *ignore, const struct sites *sites, GArray *rows)
{
    struct site_tables tables = sites_tabulate_some(sites, ignore->names, keep, ignore);

    g_array_append_vals(rows, ignore->rows->data, ignore->rows->len);
    return tables;
}
