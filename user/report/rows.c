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
