#include "unattributed.h"

#include "size_class.h"
#include "word_keys.h"

#define EPOCHS_TO_WAIT 4
/* A type is rare below this share of the bytes, and no bytes from others take it above. */
#define RARE_SHARE 0.01

#define REMEMBERED_SITES 8
#define AGING 0.25 /* of their weight, at the end of each epoch */

/* Where a size class was allocated lately: its samples' stacks, each drawn by weight. */
struct sites {
    double weight;
    uint32_t stacks[REMEMBERED_SITES];
};

struct type_sum {
    double bytes; /* unattributed ones included */
    double spare_bytes;
};

struct epoch {
    GArray *parts, *spares; /* struct estimate */
    GHashTable *types;      /* type -> struct type_sum */
    double bytes;
};

struct unattributed {
    uint32_t unknown_stack, buffer_bytes;
    GHashTable *sites; /* size class -> struct sites */
    GRand *random;
    GQueue epochs; /* the oldest first; the last is still open */
};

static struct epoch *epoch_new(void)
{
    struct epoch *epoch = g_new0(struct epoch, 1);

    epoch->parts = g_array_new(false, false, sizeof(struct estimate));
    epoch->spares = g_array_new(false, false, sizeof(struct estimate));
    epoch->types = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    return epoch;
}

static void epoch_free(void *pointer)
{
    struct epoch *epoch = pointer;

    g_hash_table_unref(epoch->types);
    g_array_unref(epoch->spares);
    g_array_unref(epoch->parts);
    g_free(epoch);
}

struct unattributed *unattributed_new(uint32_t unknown_stack, uint32_t buffer_bytes)
{
    struct unattributed *self = g_new0(struct unattributed, 1);

    *self = (struct unattributed){unknown_stack, buffer_bytes,
                                  g_hash_table_new_full(NULL, NULL, NULL, g_free),
                                  g_rand_new_with_seed(1), G_QUEUE_INIT};
    g_queue_push_tail(&self->epochs, epoch_new());
    return self;
}

void unattributed_free(struct unattributed *self)
{
    g_queue_clear_full(&self->epochs, epoch_free);
    g_hash_table_unref(self->sites);
    g_rand_free(self->random);
    g_free(self);
}

static void remember(struct unattributed *self, uint32_t size_class, uint32_t stack, double weight)
{
    struct sites *sites = find_or_add_word(self->sites, size_class, sizeof(*sites));

    sites->weight += weight;
    for (int i = 0; i < REMEMBERED_SITES; i++) {
        if (g_rand_int(self->random) * sites->weight <= weight * UINT32_MAX)
            sites->stacks[i] = stack;
    }
}

static const struct sites *sites_of(const struct unattributed *self, uint32_t size_class)
{
    return g_hash_table_lookup(self->sites, GUINT_TO_POINTER(size_class));
}

void unattributed_note_sample(struct unattributed *self, uint32_t size_class, uint32_t stack,
                              double weight)
{
    remember(self, size_class, stack, weight);
    remember(self, size_class_of_any_size(size_class), stack, weight);
}

static struct type_sum *sum_of(const struct epoch *epoch, uint32_t size_class)
{
    return find_or_add_word(epoch->types, size_class_type(size_class), sizeof(struct type_sum));
}

static struct epoch *count_in_epoch(struct unattributed *self, const struct estimate *estimate)
{
    struct epoch *epoch = g_queue_peek_tail(&self->epochs);

    epoch->bytes += estimate->bytes;
    sum_of(epoch, estimate->size_class)->bytes += estimate->bytes;
    return epoch;
}

static void append_part(GArray *estimates, struct estimate estimate, uint32_t stack, double share)
{
    estimate.stack = stack;
    estimate.bytes *= share;
    estimate.count *= share;
    if (estimate.bytes > 0)
        g_array_append_val(estimates, estimate);
}

void unattributed_note_site(struct unattributed *self, const struct estimate *site,
                            double spare_bytes)
{
    struct epoch *epoch = count_in_epoch(self, site);

    if (spare_bytes <= 0 || site->bytes <= 0)
        return;
    sum_of(epoch, site->size_class)->spare_bytes += spare_bytes;
    append_part(epoch->spares, *site, site->stack, spare_bytes / site->bytes);
}

void unattributed_add(struct unattributed *self, const struct estimate *part)
{
    g_array_append_vals(count_in_epoch(self, part)->parts, part, 1);
}

static void place_at_sites(const struct unattributed *self, const struct estimate *part,
                           const uint32_t *stacks, GArray *placed)
{
    /* Few objects are not worth a record for each site. */
    int used = part->bytes > REMEMBERED_SITES * self->buffer_bytes ? REMEMBERED_SITES : 1;

    for (int i = 0; i < used; i++) {
        int first = 0, copies = 0;

        while (stacks[first] != stacks[i])
            first++;
        for (int j = i; first == i && j < used; j++)
            copies += stacks[j] == stacks[i];
        append_part(placed, *part, stacks[i], (double)copies / used);
    }
}

static void place_at_known_sites(const struct unattributed *self, struct epoch *epoch,
                                 GArray *placed)
{
    for (guint i = epoch->parts->len; i-- > 0;) {
        const struct estimate *part = &g_array_index(epoch->parts, struct estimate, i);
        const struct sites *sites = sites_of(self, part->size_class);

        if (!sites)
            sites = sites_of(self, size_class_of_any_size(part->size_class));
        if (sites) {
            place_at_sites(self, part, sites->stacks, placed);
            g_array_remove_index_fast(epoch->parts, i);
        }
    }
}

/* The share of a spare that may be used before its type is rare no more. */
static double usable_share(const struct epoch *epoch, const struct estimate *spare)
{
    const struct type_sum *sum = sum_of(epoch, spare->size_class);

    return CLAMP((RARE_SHARE * epoch->bytes - sum->bytes) / sum->spare_bytes, 0, 1);
}

/* One epoch alone would make too much of a type that a short phase of the program allocates. */
static bool is_rare(const struct unattributed *self, uint32_t size_class)
{
    double type_bytes = 0, bytes = 0;

    for (const GList *item = self->epochs.head; item; item = item->next) {
        const struct epoch *epoch = item->data;

        type_bytes += sum_of(epoch, size_class)->bytes;
        bytes += epoch->bytes;
    }
    return type_bytes < RARE_SHARE * bytes;
}

static int compare_bytes(const void *left, const void *right)
{
    const struct estimate *a = left, *b = right;

    return (a->bytes > b->bytes) - (a->bytes < b->bytes);
}

static void place_the_rest(const struct unattributed *self, const struct epoch *epoch,
                           GArray *placed)
{
    const struct estimate *spares = (const void *)epoch->spares->data;
    double room = 0, moved = 0;

    for (guint i = 0; i < epoch->spares->len; i++)
        room += spares[i].bytes * usable_share(epoch, &spares[i]);
    g_array_sort(epoch->parts, compare_bytes);
    for (guint i = 0; i < epoch->parts->len; i++) {
        const struct estimate *part = &g_array_index(epoch->parts, struct estimate, i);

        if (is_rare(self, part->size_class) && moved + part->bytes <= room)
            moved += part->bytes;
        else
            append_part(placed, *part, self->unknown_stack, 1);
    }
    for (guint i = 0; moved > 0 && i < epoch->spares->len; i++)
        append_part(placed, spares[i], spares[i].stack,
                    usable_share(epoch, &spares[i]) * moved / room);
}

void unattributed_place(struct unattributed *self, bool is_last, GArray *placed)
{
    guint due = is_last ? self->epochs.length : self->epochs.length > EPOCHS_TO_WAIT;
    GHashTableIter iterator;

    for (const GList *item = self->epochs.head; item; item = item->next)
        place_at_known_sites(self, item->data, placed);
    for (guint i = 0; i < due; i++)
        place_the_rest(self, g_queue_peek_nth(&self->epochs, i), placed);
    for (guint i = 0; i < due; i++)
        epoch_free(g_queue_pop_head(&self->epochs));
    g_hash_table_iter_init(&iterator, self->sites);
    for (struct sites *sites; g_hash_table_iter_next(&iterator, NULL, (void **)&sites);)
        sites->weight *= AGING;
    g_queue_push_tail(&self->epochs, epoch_new());
}
