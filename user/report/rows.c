#include "rows.h"

void *row_named(GArray *rows, GHashTable *indexes, const char *name)
{
    guint number = GPOINTER_TO_UINT(g_hash_table_lookup(indexes, name));

    if (!number) {
        number = g_array_set_size(rows, rows->len + 1)->len;
        g_hash_table_insert(indexes, (char *)name, GUINT_TO_POINTER(number));
        *(const char **)row_at(rows, number - 1) = name;
    }
    return row_at(rows, number - 1);
}

static int compare_key(const char *a, const char *b, const struct sort_key *key)
{
    if (key->order == HEAVIEST_FIRST)
        return amounts_compare(*(const struct amount *)a, *(const struct amount *)b);
    if (key->order == ALPHABETICAL)
        return g_strcmp0(*(char *const *)a, *(char *const *)b);

    int order = key->size == sizeof(uint32_t)
                    ? order_of(*(const uint32_t *)a, *(const uint32_t *)b)
                    : order_of(*(const uint64_t *)a, *(const uint64_t *)b);

    return key->order == LARGEST_FIRST ? -order : order;
}

int rows_compare(const void *left, const void *right, void *order)
{
    int result = 0;

    for (const struct sort_key *key = order; key->size && !result; key++)
        result =
            compare_key((const char *)left + key->offset, (const char *)right + key->offset, key);
    return result;
}

void rows_join(GArray *rows, GCompareDataFunc compare, void *data,
               void (*add)(void *sum, const void *more))
{
    guint kept = 0;

    g_array_sort_with_data(rows, compare, data);
    for (guint i = 0; i < rows->len; i++) {
        if (kept && !compare(row_at(rows, kept - 1), row_at(rows, i), data))
            add(row_at(rows, kept - 1), row_at(rows, i));
        else
            memmove(row_at(rows, kept++), row_at(rows, i), g_array_get_element_size(rows));
    }
    g_array_set_size(rows, kept);
}
