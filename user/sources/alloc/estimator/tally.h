/* Sums for one thread and size class: of its walked objects, or of its samples at one stack. */
#pragma once

#include "size_class.h"
#include "uncertain.h"

#include <glib.h>

#define WALKED UINT32_MAX /* in place of a stack */

struct tally_key {
    uint32_t tid, size_class, stack;
    uint32_t labels; /* of a site */
};

struct tally {
    struct tally_key key;
    struct uncertain bytes;
    double count;
    uint64_t samples, time_ns;
    uint64_t walked_bytes; /* not weighted */
    unsigned epochs_waited;
    uint32_t last_tid; /* of a sum of several threads */

    /* Of a site: the walked objects that its samples stand for. */
    struct uncertain claimed_bytes;
    double claimed_count;
    double retired_bytes,
        retiring_bytes;   /* in the buffers that its samples did not fit, and theirs */
    double guessed_bytes; /* the part of its claim that lock step may have made */
};

/* A set of struct tally, which the caller owns. */
GHashTable *tallies_new(void);

/* Adds an empty one if there is none. */
struct tally *tallies_get(GHashTable *tallies, struct tally_key key);

void tally_add(struct tally *sum, const struct tally *more, const struct uncertain *weight);

/* NOLINTBEGIN(bugprone-macro-parentheses): it declares a variable */
#define FOR_EACH_TALLY(name, tallies)                                                              \
    for (GHashTableIter iterator, *once = (g_hash_table_iter_init(&iterator, tallies), &iterator); \
         once; once = NULL)                                                                        \
        for (struct tally * name; g_hash_table_iter_next(&iterator, (void **)&name, NULL);)
/* NOLINTEND(bugprone-macro-parentheses) */
