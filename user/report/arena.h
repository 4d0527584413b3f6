/* Owns what lasts as long as a recording or a report, so that its parts need no destructors. */
#pragma once

#include "word_keys.h"

typedef GArray Arena; /* of struct owned */

struct owned {
    void *data;
    GDestroyNotify destroy;
};

/* The caller frees it. */
static inline Arena *arena_new(void)
{
    return g_array_new(FALSE, FALSE, sizeof(struct owned));
}

/* Destroys the newest first. */
static inline void arena_free(Arena *arena)
{
    for (guint i = arena->len; i--;)
        g_array_index(arena, struct owned, i).destroy(g_array_index(arena, struct owned, i).data);
    g_array_unref(arena);
}

/* Takes over `data`, and returns it. */
static inline void *arena_own(Arena *arena, void *data, GDestroyNotify destroy)
{
    g_array_append_vals(arena, &(struct owned){data, destroy}, 1);
    return data;
}

/* A hash table whose keys are numbers or addresses. `free_value` may be NULL. */
static inline GHashTable *arena_map(Arena *arena, GDestroyNotify free_value)
{
    return arena_own(arena, g_hash_table_new_full(hash_word, NULL, NULL, free_value),
                     (GDestroyNotify)g_hash_table_unref);
}

#define ARENA_NEW(arena, type) ((struct type *)arena_own(arena, g_new0(struct type, 1), g_free))
#define ARENA_COPY(arena, value) arena_own(arena, g_memdup2(&(value), sizeof(value)), g_free)
#define ARENA_KEEP(arena, value, destroy)                                                          \
    ((__typeof__(value))arena_own(arena, value, (GDestroyNotify)(destroy)))
#define ARENA_ROWS(arena, type)                                                                    \
    ARENA_KEEP(arena, g_array_new(FALSE, TRUE, sizeof(struct type)), g_array_unref)
