#include "weigher.h"

#include "word_keys.h"

#include <math.h>

/* What is left to share out. */
struct shares {
    double raw_bytes, bytes, count;
};

struct weigher {
    GHashTable *sites;     /* size class and stack -> struct shares */
    GHashTable *survivors; /* an object -> struct shares, its own */
};

struct weigher *weigher_new(void)
{
    struct weigher weigher = {g_hash_table_new_full(hash_word, NULL, NULL, g_free),
                              g_hash_table_new_full(hash_word, NULL, NULL, g_free)};

    return g_memdup2(&weigher, sizeof(weigher));
}

void weigher_free(struct weigher *weigher)
{
    g_hash_table_unref(weigher->sites);
    g_hash_table_unref(weigher->survivors);
    g_free(weigher);
}

static struct shares *shares_of(const struct weigher *weigher, uint32_t size_class, uint32_t stack)
{
    return find_or_add_word(weigher->sites, (uint64_t)size_class << 32 | stack,
                            sizeof(struct shares));
}

static struct shares *share_of_survivor(const struct weigher *weigher, const struct tracked *object)
{
    return find_or_add_word(weigher->survivors, object->born_ns ^ (uintptr_t)object->origin << 16,
                            sizeof(struct shares));
}

void weigher_add_estimate(struct weigher *weigher, const struct event_alloc *estimate,
                          uint32_t size_class)
{
    struct shares *site = shares_of(weigher, size_class, estimate->stack);

    site->bytes += (double)estimate->bytes;
    site->count += (double)estimate->count;
}

void weigher_count(struct weigher *weigher, struct tracked *object)
{
    shares_of(weigher, object->origin->size_class, object->origin->stack)->raw_bytes +=
        (double)object->bytes;
}

static void give(struct tracked *object, const struct shares *share)
{
    object->bytes = (uint64_t)share->bytes;
    object->count = (uint32_t)share->count;
    object->is_raw = false;
}

void weigher_weigh(struct weigher *weigher, struct tracked *object)
{
    struct shares *site = shares_of(weigher, object->origin->size_class, object->origin->stack);
    double part = (double)object->bytes / MAX(site->raw_bytes, (double)object->bytes);
    struct shares share = {.count = MIN(floor(site->count * part + g_random_double()), INT32_MAX)};

    share.bytes = share.count > 0 ? round(site->bytes * share.count / site->count) : 0;
    *site = (struct shares){site->raw_bytes - (double)object->bytes, site->bytes - share.bytes,
                            site->count - share.count};
    if (object->is_live)
        *share_of_survivor(weigher, object) = share;
    give(object, &share);
}

void weigher_weigh_copy(const struct weigher *weigher, struct tracked *copy)
{
    give(copy, share_of_survivor(weigher, copy));
}

void weigher_close_epoch(struct weigher *weigher)
{
    g_hash_table_remove_all(weigher->sites);
    g_hash_table_remove_all(weigher->survivors);
}
