/* For a GHashTable from numbers to structures that it frees with g_free. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* The entry of `key`, which is added as `size` bytes of zeros if there is none. */
static inline void *table_entry(GHashTable *table, uint64_t key, size_t size)
{
    void *entry = g_hash_table_lookup(table, GSIZE_TO_POINTER(key));

    if (!entry)
        g_hash_table_insert(table, GSIZE_TO_POINTER(key), entry = g_malloc0(size));
    return entry;
}
