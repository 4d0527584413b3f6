/* The objects that are being tracked. A sample stands for many. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* What objects from one place have in common. */
struct origin {
    uint32_t tid, type, stack;
    uint32_t size_class; /* of a sample */
    bool is_large, is_walked;
    uint64_t type_handle;
    uint32_t labels;
    uint64_t users;
};

struct tracked {
    uint64_t address, born_ns, bytes;
    struct origin *origin;
    uint32_t count;
    bool is_live;
    bool is_raw; /* `bytes` and `count` have not been fitted to its epoch's estimates yet */
};

/* A set of struct origin, which the caller owns. */
GHashTable *origins_new(void);

/* Each use needs a release. */
struct origin *origin_use(GHashTable *origins, const struct origin *like);
void origin_release(GHashTable *origins, struct origin *origin);

/* If an array of struct tracked has more than `most` with that `is_live`, the lighter samples of
 * each origin join in pairs. One of the two, drawn by weight, stands for both, so totals stay. */
void tracked_thin(GArray *objects, bool is_live, guint most, GHashTable *origins);

/* Removes the objects that stand for none. */
void tracked_drop_weightless(GArray *objects, GHashTable *origins);
