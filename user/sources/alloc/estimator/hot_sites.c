#include "hot_sites.h"

#include "size_class.h"
#include "word_keys.h"

/* Lock step leaves a loop few sites that are sampled, and so each of those has a good share. */
#define LEAST_SAMPLES 4
#define LEAST_SHARE 0.02
#define SHORT_BURST 64
#define LOOP_EPOCHS 2  /* until it is checked again */
#define MAX_FAILURES 6 /* each doubles the epochs until the next try */

struct hot_site {
    uint64_t samples; /* in this epoch */
    GArray *loop;
    uint64_t found_epoch, next_epoch;
    unsigned failures;
    bool needs_long_burst;
};

static void hot_site_free(void *pointer)
{
    g_clear_pointer(&((struct hot_site *)pointer)->loop, g_array_unref);
    g_free(pointer);
}

void hot_sites_init(struct hot_sites *hot)
{
    *hot = (struct hot_sites){g_hash_table_new_full(hash_word, NULL, NULL, hot_site_free)};
}

void hot_sites_clear(struct hot_sites *hot)
{
    g_hash_table_unref(hot->sites);
}

static uint64_t key_of(uint32_t type, uint32_t stack)
{
    return (uint64_t)type << 32 | stack;
}

static struct hot_site *site_of(struct hot_sites *hot, const struct sample *sample)
{
    return find_or_add_word(hot->sites, key_of(sample->type, sample->stack),
                            sizeof(struct hot_site));
}

static bool is_hot(const struct hot_sites *hot, const struct hot_site *site)
{
    return site->samples >= LEAST_SAMPLES &&
           (double)site->samples >= LEAST_SHARE * (double)hot->samples;
}

unsigned hot_sites_count(struct hot_sites *hot, const struct sample *sample)
{
    struct hot_site *site = site_of(hot, sample);

    hot->samples++;
    site->samples++;
    if (!is_hot(hot, site) || hot->epoch < site->next_epoch)
        return 0;
    return site->needs_long_burst ? MAX_BURST : SHORT_BURST;
}

bool hot_sites_add_burst(struct hot_sites *hot, const struct sample *start,
                         const struct sample *burst, size_t count)
{
    g_autoptr(GArray) loop = loop_find(burst, count);

    for (guint i = 0; loop && i < loop->len; i++) {
        struct hot_site *site = site_of(hot, &g_array_index(loop, struct loop_site, i).sample);

        g_clear_pointer(&site->loop, g_array_unref);
        *site = (struct hot_site){site->samples, g_array_ref(loop), hot->epoch,
                                  hot->epoch + LOOP_EPOCHS,
                                  .needs_long_burst = 4 * loop->len > SHORT_BURST};
    }
    if (!start || (loop && loop_site_of(loop, start->type, start->stack)))
        return true;

    struct hot_site *site = site_of(hot, start);

    site->next_epoch = hot->epoch + (1U << site->failures) - 1;
    site->failures = MIN(site->failures + 1, MAX_FAILURES);
    site->needs_long_burst = site->failures % 2 == 0;
    return false;
}

static const struct hot_site *find(const struct hot_sites *hot, uint32_t type, uint32_t stack)
{
    return g_hash_table_lookup(hot->sites, GSIZE_TO_POINTER(key_of(type, stack)));
}

const GArray *hot_sites_loop(const struct hot_sites *hot, uint32_t type, uint32_t stack)
{
    const struct hot_site *site = find(hot, type, stack);

    return site && site->found_epoch + LOOP_EPOCHS >= hot->epoch ? site->loop : NULL;
}

void hot_sites_note_size(struct hot_sites *hot, uint32_t size_class, uint32_t stack)
{
    uint32_t type = size_class_type(size_class);
    const GArray *loop = hot_sites_loop(hot, type, stack);
    struct loop_site *site = loop ? loop_site_of(loop, type, stack) : NULL;

    if (site)
        site->is_varying |= size_class_of(type, site->sample.size_bytes) != size_class;
}

bool hot_sites_has(const struct hot_sites *hot, uint32_t type, uint32_t stack)
{
    const struct hot_site *site = find(hot, type, stack);

    return site && is_hot(hot, site);
}

static gboolean close_site(void *key G_GNUC_UNUSED, void *value, void *epoch)
{
    struct hot_site *site = value;
    bool is_wanted = site->samples && (site->loop || site->failures);

    site->samples = 0;
    return !is_wanted && site->next_epoch <= *(const uint64_t *)epoch;
}

void hot_sites_close_epoch(struct hot_sites *hot)
{
    g_hash_table_foreach_remove(hot->sites, close_site, &hot->epoch);
    hot->epoch++;
    hot->samples = 0;
}
