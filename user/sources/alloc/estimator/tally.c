#include "tally.h"

static guint hash_key(const void *pointer)
{
    const struct tally_key *key = pointer;

    return (key->stack * 0x9e3779b1U + key->size_class) * 0x85ebca6bU + key->tid +
           key->labels * 0xc2b2ae35U;
}

static gboolean keys_equal(const void *left, const void *right)
{
    return !memcmp(left, right, sizeof(struct tally_key));
}

GHashTable *tallies_new(void)
{
    return g_hash_table_new_full(hash_key, keys_equal, g_free, NULL);
}

struct tally *tallies_get(GHashTable *tallies, struct tally_key key)
{
    struct tally *tally = g_hash_table_lookup(tallies, &key);

    if (!tally) {
        tally = g_new0(struct tally, 1);
        tally->key = key;
        g_hash_table_add(tallies, tally);
    }
    return tally;
}

void tally_add(struct tally *sum, const struct tally *more, const struct uncertain *weight)
{
    uncertain_add_product(&sum->bytes, &more->bytes, weight);
    sum->count += more->count * weight->value;
    sum->last_tid = more->last_tid ? more->last_tid : more->key.tid;
    sum->samples += more->samples;
    sum->time_ns = MAX(sum->time_ns, more->time_ns);
    sum->walked_bytes += more->walked_bytes;
    if (more->key.stack != WALKED)
        uncertain_add_product(&sum->claimed_bytes, &more->claimed_bytes, weight);
    sum->claimed_count += more->claimed_count * weight->value;
    sum->guessed_bytes += more->guessed_bytes * weight->value;
}
