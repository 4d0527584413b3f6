#include "comparison.h"

#include <allocbpf/units.h>

#define SAME_LENGTH 0.1 /* of the longer */

static struct change_row *row_named(GArray *rows, GHashTable *numbers, const char *name)
{
    guint number = GPOINTER_TO_UINT(g_hash_table_lookup(numbers, name));

    if (!number) {
        number = g_array_append_vals(rows, &(struct change_row){name}, 1)->len;
        g_hash_table_insert(numbers, (char *)name, GUINT_TO_POINTER(number));
    }
    return &g_array_index(rows, struct change_row, number - 1);
}

static int larger_first(uint64_t old_a, uint64_t new_a, uint64_t old_b, uint64_t new_b)
{
    int64_t a = ABS(change_of(old_a, new_a)), b = ABS(change_of(old_b, new_b));

    return (a < b) - (a > b);
}

static int compare_amounts(const struct amount *a, const struct amount *b)
{
    int order =
        larger_first(a[SIDE_OLD].bytes, a[SIDE_NEW].bytes, b[SIDE_OLD].bytes, b[SIDE_NEW].bytes);

    return order ? order
                 : larger_first(a[SIDE_OLD].count, a[SIDE_NEW].count, b[SIDE_OLD].count,
                                b[SIDE_NEW].count);
}

static int compare_rows(const void *left, const void *right)
{
    const struct change_row *a = left, *b = right;
    int order = compare_amounts(a->self, b->self);

    order = order ? order : compare_amounts(a->total, b->total);
    return order ? order : strcmp(a->name, b->name);
}

GArray *comparison_match(const struct site_tables *old, const struct site_tables *new,
                         bool is_by_type)
{
    const struct site_tables *const sides[] = {old, new};
    GArray *rows = g_array_new(false, false, sizeof(struct change_row));
    g_autoptr(GHashTable) numbers = g_hash_table_new(g_str_hash, g_str_equal);

    for (int side = 0; side < SIDE_COUNT; side++) {
        for (guint i = 0; is_by_type && i < sides[side]->types->len; i++) {
            const struct type_row *type = &g_array_index(sides[side]->types, struct type_row, i);
            struct change_row *row = row_named(rows, numbers, type->name);

            row->self[side] = row->total[side] = type->amount;
        }
        for (guint i = 0; !is_by_type && i < sides[side]->methods->len; i++) {
            const struct method_row *method =
                &g_array_index(sides[side]->methods, struct method_row, i);
            struct change_row *row = row_named(rows, numbers, method->name);

            row->self[side] = method->self;
            row->total[side] = method->total;
        }
    }
    g_array_sort(rows, compare_rows);
    return rows;
}

/* A launch is compared as a whole, however long it took. */
static bool is_a_slice(const struct report *report)
{
    const struct event_settings *settings = &report->recording->settings;

    return !settings->is_launch && !settings->is_from_mono;
}

static void collect_warnings(struct comparison *comparison)
{
    static const char *const side_names[] = {"old", "new"};
    const struct report *old = comparison->reports[SIDE_OLD], *new = comparison->reports[SIDE_NEW];
    double old_s = (double)old->duration_ns / (double)NS_PER_S;
    double new_s = (double)new->duration_ns / (double)NS_PER_S;
    int old_hz = old->recording->settings.cpu_hz, new_hz = new->recording->settings.cpu_hz;

    for (int side = 0; side < SIDE_COUNT; side++) {
        const GPtrArray *warnings = comparison->reports[side]->warnings;

        for (guint i = 0; i < warnings->len; i++)
            g_ptr_array_add(comparison->warnings,
                            g_strdup_printf("in the %s log, %s", side_names[side],
                                            (const char *)warnings->pdata[i]));
    }
    if (is_a_slice(old) && is_a_slice(new) && ABS(old_s - new_s) > SAME_LENGTH * MAX(old_s, new_s))
        g_ptr_array_add(comparison->warnings,
                        g_strdup_printf("the old log covers %.2f s and the new one %.2f s. To "
                                        "compare like with like, add --to %.2fs.",
                                        old_s, new_s, MIN(old_s, new_s)));
    if (comparison->has_cpu && old_hz != new_hz)
        g_ptr_array_add(
            comparison->warnings,
            g_strdup_printf("the old log has %d samples a second and the new one %d, so "
                            "their counts do not compare. Record both with one -F.",
                            old_hz, new_hz));
}

struct comparison *comparison_new(const struct report *old, const struct report *new)
{
    struct comparison comparison = {
        .reports = {old, new},
        .has_alloc = old->has_alloc && new->has_alloc,
        .has_cpu = old->has_cpu &&new->has_cpu,
        .warnings = g_ptr_array_new_with_free_func(g_free),
    };

    collect_warnings(&comparison);
    return g_memdup2(&comparison, sizeof(comparison));
}

void comparison_free(struct comparison *comparison)
{
    if (!comparison)
        return;
    g_ptr_array_unref(comparison->warnings);
    g_free(comparison);
}
