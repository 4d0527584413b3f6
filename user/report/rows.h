/* A table's rows are a GArray of structures. These group and pick them. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* An empty array, whose new rows begin as zeros. The caller owns it. */
#define ROWS_OF(type) g_array_new(false, true, sizeof(struct type))

static inline void *row_at(const GArray *rows, guint index)
{
    return rows->data + (size_t)index * g_array_get_element_size((GArray *)rows);
}

/* The row for `name`, in rows that begin with their name, until the next is added. Adds it if it is
 * not in `indexes`, a hash table that only this function fills. */
void *row_named(GArray *rows, GHashTable *indexes, const char *name);

/* Sorts the rows by `compare`, and makes one of those that are equal. */
void rows_join(GArray *rows, GCompareDataFunc compare, void *data,
               void (*add)(void *sum, const void *more));
