#include "orphans.h"

#include "shape.h"
#include "site_memory.h"

#define ROUNDS_TO_WAIT 4
/* A type is rare below this share of the bytes, and no bytes from others take it above. */
#define RARE_SHARE 0.01

struct type_sum {
    double bytes; /* orphans included */
    double spare_bytes;
};

struct round {
    GArray *orphans, *spares; /* struct estimate */
    GHashTable *types;        /* type -> struct type_sum */
    double bytes;
};

struct orphans {
    uint32_t unknown_stack, buffer_bytes;
    struct site_memory *sites;
    GQueue rounds; /* the oldest first; the last is still open */
};

static struct round *round_new(void)
{
    struct round *round = g_new0(struct round, 1);

    round->orphans = g_array_new(false, false, sizeof(struct estimate));
    round->spares = g_array_new(false, false, sizeof(struct estimate));
    round->types = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    return round;
}

static void round_free(void *pointer)
{
    struct round *round = pointer;

    g_hash_table_unref(round->types);
    g_array_unref(round->spares);
    g_array_unref(round->orphans);
    g_free(round);
}

struct orphans *orphans_new(uint32_t unknown_stack, uint32_t buffer_bytes)
{
    struct orphans *orphans = g_new0(struct orphans, 1);

    *orphans = (struct orphans){unknown_stack, buffer_bytes, site_memory_new(), G_QUEUE_INIT};
    g_queue_push_tail(&orphans->rounds, round_new());
    return orphans;
}

void orphans_free(struct orphans *orphans)
{
    if (!orphans)
        return;
    g_queue_clear_full(&orphans->rounds, round_free);
    site_memory_free(orphans->sites);
    g_free(orphans);
}

void orphans_note_trigger(struct orphans *orphans, uint32_t shape, uint32_t stack, double weight)
{
    site_memory_add(orphans->sites, shape, stack, weight);
    site_memory_add(orphans->sites, shape_of_any_size(shape), stack, weight);
}

static struct type_sum *sum_of(const struct round *round, uint32_t shape)
{
    uint32_t type = shape_type(shape);
    struct type_sum *sum = g_hash_table_lookup(round->types, GUINT_TO_POINTER(type));

    if (!sum) {
        sum = g_new0(struct type_sum, 1);
        g_hash_table_insert(round->types, GUINT_TO_POINTER(type), sum);
    }
    return sum;
}

static struct round *count_in_round(struct orphans *orphans, const struct estimate *estimate)
{
    struct round *round = g_queue_peek_tail(&orphans->rounds);

    round->bytes += estimate->bytes;
    sum_of(round, estimate->shape)->bytes += estimate->bytes;
    return round;
}

static void append_part(GArray *estimates, struct estimate estimate, uint32_t stack, double share)
{
    estimate.stack = stack;
    estimate.bytes *= share;
    estimate.count *= share;
    if (estimate.bytes > 0)
        g_array_append_val(estimates, estimate);
}

void orphans_note_site(struct orphans *orphans, const struct estimate *site, double spare_bytes)
{
    struct round *round = count_in_round(orphans, site);

    if (spare_bytes <= 0 || site->bytes <= 0)
        return;
    sum_of(round, site->shape)->spare_bytes += spare_bytes;
    append_part(round->spares, *site, site->stack, spare_bytes / site->bytes);
}

void orphans_add(struct orphans *orphans, const struct estimate *orphan)
{
    g_array_append_vals(count_in_round(orphans, orphan)->orphans, orphan, 1);
}

static void place_at_sites(const struct orphans *orphans, const struct estimate *orphan,
                           const uint32_t *stacks, GArray *placed)
{
    /* Few objects are not worth a record for each site. */
    int used = orphan->bytes > REMEMBERED_SITES * orphans->buffer_bytes ? REMEMBERED_SITES : 1;

    for (int i = 0; i < used; i++) {
        int first = 0, copies = 0;

        while (stacks[first] != stacks[i])
            first++;
        for (int j = i; first == i && j < used; j++)
            copies += stacks[j] == stacks[i];
        append_part(placed, *orphan, stacks[i], (double)copies / used);
    }
}

static void place_at_known_sites(const struct orphans *orphans, struct round *round, GArray *placed)
{
    for (guint i = round->orphans->len; i-- > 0;) {
        const struct estimate *orphan = &g_array_index(round->orphans, struct estimate, i);
        const uint32_t *stacks = site_memory_stacks(orphans->sites, orphan->shape);

        if (!stacks)
            stacks = site_memory_stacks(orphans->sites, shape_of_any_size(orphan->shape));
        if (stacks) {
            place_at_sites(orphans, orphan, stacks, placed);
            g_array_remove_index_fast(round->orphans, i);
        }
    }
}

/* The share of a spare that may be used before its type is rare no more. */
static double usable_share(const struct round *round, const struct estimate *spare)
{
    const struct type_sum *sum = sum_of(round, spare->shape);

    return CLAMP((RARE_SHARE * round->bytes - sum->bytes) / sum->spare_bytes, 0, 1);
}

/* One round alone would make too much of a type that a short phase of the program allocates. */
static bool is_rare(const struct orphans *orphans, uint32_t shape)
{
    double type_bytes = 0, bytes = 0;

    for (const GList *item = orphans->rounds.head; item; item = item->next) {
        const struct round *round = item->data;

        type_bytes += sum_of(round, shape)->bytes;
        bytes += round->bytes;
    }
    return type_bytes < RARE_SHARE * bytes;
}

static int compare_bytes(const void *left, const void *right)
{
    const struct estimate *a = left, *b = right;

    return (a->bytes > b->bytes) - (a->bytes < b->bytes);
}

static void place_the_rest(const struct orphans *orphans, const struct round *round, GArray *placed)
{
    const struct estimate *spares = (const void *)round->spares->data;
    double room = 0, moved = 0;

    for (guint i = 0; i < round->spares->len; i++)
        room += spares[i].bytes * usable_share(round, &spares[i]);
    g_array_sort(round->orphans, compare_bytes);
    for (guint i = 0; i < round->orphans->len; i++) {
        const struct estimate *orphan = &g_array_index(round->orphans, struct estimate, i);

        if (is_rare(orphans, orphan->shape) && moved + orphan->bytes <= room)
            moved += orphan->bytes;
        else
            append_part(placed, *orphan, orphans->unknown_stack, 1);
    }
    for (guint i = 0; moved > 0 && i < round->spares->len; i++)
        append_part(placed, spares[i], spares[i].stack,
                    usable_share(round, &spares[i]) * moved / room);
}

void orphans_place(struct orphans *orphans, bool is_last, GArray *placed)
{
    guint due = is_last ? orphans->rounds.length : orphans->rounds.length > ROUNDS_TO_WAIT;

    for (const GList *item = orphans->rounds.head; item; item = item->next)
        place_at_known_sites(orphans, item->data, placed);
    for (guint i = 0; i < due; i++)
        place_the_rest(orphans, g_queue_peek_nth(&orphans->rounds, i), placed);
    for (guint i = 0; i < due; i++)
        round_free(g_queue_pop_head(&orphans->rounds));
    site_memory_age(orphans->sites);
    g_queue_push_tail(&orphans->rounds, round_new());
}
