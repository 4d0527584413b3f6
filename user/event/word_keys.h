/* For GLib's containers, whose keys are here 64-bit numbers in the place of pointers. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* g_direct_hash drops the upper half. */
static inline guint hash_word(const void *word)
{
    return (guint)(GPOINTER_TO_SIZE(word) * UINT64_C(0x9e3779b97f4a7c15) >> 32);
}

static inline int compare_words(const void *a, const void *b, G_GNUC_UNUSED void *unused)
{
    return (GPOINTER_TO_SIZE(a) > GPOINTER_TO_SIZE(b)) -
           (GPOINTER_TO_SIZE(a) < GPOINTER_TO_SIZE(b));
}

/* The key's value, which if it is new is `size` bytes of zeros for g_free. */
static inline void *find_or_add_word(GHashTable *table, uint64_t word, size_t size)
{
    void *value = g_hash_table_lookup(table, GSIZE_TO_POINTER(word));

    if (!value)
        g_hash_table_insert(table, GSIZE_TO_POINTER(word), value = g_malloc0(size));
    return value;
}

/* The value of the greatest key that is at most `word`, or NULL, and how far below it that is. */
static inline void *tree_at_or_below(GTree *tree, uint64_t word, uint64_t *distance)
{
    GTreeNode *next = g_tree_upper_bound(tree, GSIZE_TO_POINTER(word));
    GTreeNode *node = next ? g_tree_node_previous(next) : g_tree_node_last(tree);

    *distance = node ? word - GPOINTER_TO_SIZE(g_tree_node_key(node)) : 0;
    return node ? g_tree_node_value(node) : NULL;
}
