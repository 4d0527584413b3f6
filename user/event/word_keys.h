/* For GLib's containers, whose keys are here 64-bit numbers in the place of pointers. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* g_direct_hash drops the upper half. */
static inline guint hash_word(const void *word)
{
    return (guint)(GPOINTER_TO_SIZE(word) * UINT64_C(0x9e3779b97f4a7c15) >> 32);
}

static inline int compare_words(const void *a, const void *b, void *unused)
{
    (void)unused;
    return (GPOINTER_TO_SIZE(a) > GPOINTER_TO_SIZE(b)) -
           (GPOINTER_TO_SIZE(a) < GPOINTER_TO_SIZE(b));
}
