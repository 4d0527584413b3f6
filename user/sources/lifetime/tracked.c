#include "tracked.h"

static guint hash_origin(const void *key)
{
    const struct origin *origin = key;

    return (origin->stack * 0x9e3779b1U + origin->type) * 0x85ebca6bU + origin->tid;
}

static gboolean origins_equal(const void *left, const void *right)
{
    const struct origin *a = left, *b = right;

    return a->stack == b->stack && a->type_handle == b->type_handle && a->type == b->type &&
           a->tid == b->tid && a->size_class == b->size_class && a->is_large == b->is_large &&
           a->is_walked == b->is_walked && a->labels == b->labels;
}

GHashTable *origins_new(void)
{
    return g_hash_table_new_full(hash_origin, origins_equal, g_free, NULL);
}

struct origin *origin_use(GHashTable *origins, const struct origin *like)
{
    struct origin *origin = g_hash_table_lookup(origins, like);

    if (!origin) {
        origin = g_memdup2(like, sizeof(*like));
        origin->users = 0;
        g_hash_table_add(origins, origin);
    }
    origin->users++;
    return origin;
}

void origin_release(GHashTable *origins, struct origin *origin)
{
    if (!--origin->users)
        g_hash_table_remove(origins, origin);
}

static void join(struct tracked *kept, const struct tracked *other, GHashTable *origins)
{
    struct tracked both = *kept;

    if (g_random_double() * (double)(kept->bytes + other->bytes) < (double)other->bytes)
        both = *other;
    both.bytes = kept->bytes + other->bytes;
    both.count = kept->count + other->count;
    origin_release(origins, other->origin);
    *kept = both;
}

void tracked_thin(GArray *objects, bool is_live, guint most, GHashTable *origins)
{
    struct tracked *all = (void *)objects->data;
    guint count = 0, kept = 0;
    uint64_t bytes = 0;

    for (guint i = 0; i < objects->len; i++) {
        count += all[i].is_live == is_live;
        bytes += all[i].is_live == is_live ? all[i].bytes : 0;
    }
    if (count <= most || !most)
        return;

    g_autoptr(GHashTable) singles = g_hash_table_new(NULL, NULL); /* origin -> struct tracked */

    for (guint i = 0; i < objects->len; i++) {
        struct tracked object = all[i];
        /* A raw survivor's outcome is waiting for the same weight. */
        bool is_light = object.is_live == is_live && !(is_live && object.is_raw) &&
                        object.bytes <= bytes / most && object.count <= INT32_MAX;
        struct tracked *single = is_light ? g_hash_table_lookup(singles, object.origin) : NULL;

        if (single && single->is_raw == object.is_raw) {
            g_hash_table_remove(singles, object.origin);
            join(single, &object, origins);
            continue;
        }
        if (is_light)
            g_hash_table_insert(singles, object.origin, &all[kept]);
        all[kept++] = object;
    }
    g_array_set_size(objects, kept);
}

void tracked_drop_weightless(GArray *objects, GHashTable *origins)
{
    struct tracked *all = (void *)objects->data;
    guint kept = 0;

    for (guint i = 0; i < objects->len; i++) {
        if (all[i].count)
            all[kept++] = all[i];
        else
            origin_release(origins, all[i].origin);
    }
    g_array_set_size(objects, kept);
}
