/* A table's rows are a GArray of structures. These group, sort and walk them. */
#pragma once

#include "table.h"

/* An empty array, whose new rows begin as zeros. The caller owns it. */
#define ROWS_OF(type) g_array_new(false, true, sizeof(struct type))

static inline void *row_at(const GArray *rows, guint index)
{
    return rows->data + (size_t)index * g_array_get_element_size((GArray *)rows);
}

/* The row for `name`, in rows that begin with their name, until the next is added. Adds it if it is
 * not in `indexes`, a hash table that only this function fills. */
void *row_named(GArray *rows, GHashTable *indexes, const char *name);

struct sort_key {
    size_t offset, size; /* from FIELD */
    enum {
        SMALLEST_FIRST,
        LARGEST_FIRST,
        ALPHABETICAL,
        HEAVIEST_FIRST /* of amounts */
    } order;
};

/* An order of rows: by the first key, then by the next, and so on. */
#define KEY(row, member, order)                                                                    \
    {                                                                                              \
        FIELD(row, member), order                                                                  \
    }
#define ORDER(...) ((struct sort_key[]){__VA_ARGS__, {0}})

int rows_compare(const void *left, const void *right, void *order);

/* It is stable. */
#define rows_sort(rows, ...) g_array_sort_with_data(rows, rows_compare, ORDER(__VA_ARGS__))

/* Sorts the rows by `compare`, and makes one of those that are equal. */
void rows_join(GArray *rows, GCompareDataFunc compare, void *data,
               void (*add)(void *sum, const void *more));

/* Loops over rows, to which the body must not add, and over the keys of a hash table. */
/* NOLINTBEGIN(bugprone-macro-parentheses): they declare a variable */
#define FOR_EACH_ROW(type, row, rows)                                                              \
    for (type *row = (void *)(rows)->data;                                                         \
         row && row < (type *)(void *)(rows)->data + (rows)->len; row++)
#define FOR_EACH_KEY(type, key, set)                                                               \
    for (GHashTableIter iterator, *once = (g_hash_table_iter_init(&iterator, set), &iterator);     \
         once; once = NULL)                                                                        \
        for (type * key; g_hash_table_iter_next(&iterator, (void **)&key, NULL);)
/* NOLINTEND(bugprone-macro-parentheses) */
