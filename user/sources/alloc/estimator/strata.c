#include "strata.h"

#define ANY_THREAD 0
#define LEVELS 3
#define BUFFERS_IN_A_STRATUM 8 /* as many samples are expected, and none once in 3,000 times */
#define EPOCHS_TO_WAIT 16
/* Chance gives so many buffers a third of their samples once in 20,000 times. */
#define BUFFERS_IN_LOCK_STEP 24
#define LOCK_STEP_SHORTFALL 3

struct strata {
    uint64_t buffer_bytes;
    /* Sets of struct tally. A stratum's claims are those of its sites. */
    GHashTable *levels[LEVELS], *sites, *last_sites, *sightings, *last_sightings;
};

static const struct uncertain one = {1};

struct strata *strata_new(uint32_t buffer_bytes)
{
    struct strata strata = {buffer_bytes,  {tallies_new(), tallies_new(), tallies_new()},
                            tallies_new(), tallies_new(),
                            tallies_new(), tallies_new()};

    return g_memdup2(&strata, sizeof(strata));
}

void strata_free(struct strata *strata)
{
    for (int level = 0; level < LEVELS; level++)
        g_hash_table_unref(strata->levels[level]);
    g_hash_table_unref(strata->sites);
    g_hash_table_unref(strata->last_sites);
    g_hash_table_unref(strata->sightings);
    g_hash_table_unref(strata->last_sightings);
    g_free(strata);
}

void strata_add(struct strata *strata, const struct tally *tally, const struct uncertain *weight)
{
    GHashTable *tallies = tally->key.stack == WALKED ? strata->levels[0] : strata->sites;

    tally_add(tallies_get(tallies, tally->key), tally, weight);
}

void strata_add_sighting(struct strata *strata, struct tally_key key, uint64_t size_bytes,
                         uint64_t time_ns)
{
    struct tally sighting = {key, .time_ns = time_ns, .claimed_bytes = {(double)size_bytes},
                             .claimed_count = 1};

    uncertain_blur(&sighting.claimed_bytes, (double)size_bytes, time_ns);
    tally_add(tallies_get(strata->sightings, key), &sighting, &one);
    tallies_get(strata->sites, key)->samples++;
}

static struct tally_key key_at(int level, struct tally_key key)
{
    return (struct tally_key){level ? ANY_THREAD : key.tid,
                              level < 2 ? key.size_class : size_class_of_any_size(key.size_class),
                              WALKED};
}

static struct tally *stratum_of(const struct strata *strata, const struct tally *site)
{
    struct tally *stratum = NULL;

    for (int level = 0; level < LEVELS && !stratum; level++) {
        struct tally_key key = key_at(level, site->key);

        stratum = g_hash_table_lookup(strata->levels[level], &key);
    }
    return stratum;
}

static void join_small_strata(struct strata *strata)
{
    for (int level = 0; level + 1 < LEVELS; level++) {
        FOR_EACH_TALLY (stratum, strata->levels[level]) {
            if (stratum->walked_bytes >= BUFFERS_IN_A_STRATUM * strata->buffer_bytes)
                continue;
            tally_add(tallies_get(strata->levels[level + 1], key_at(level + 1, stratum->key)),
                      stratum, &one);
            g_hash_table_iter_remove(&iterator);
        }
    }
}

static void add_claim(struct tally *stratum, const struct tally *site)
{
    uncertain_add(&stratum->claimed_bytes, &site->claimed_bytes, 1);
    stratum->claimed_count += site->claimed_count;
    stratum->guessed_bytes += site->guessed_bytes;
    stratum->samples += site->samples;
}

static void sum_claims(struct strata *strata)
{
    FOR_EACH_TALLY (site, strata->sites) {
        struct tally *stratum = stratum_of(strata, site);

        if (site->claimed_bytes.value <= 0 || site->claimed_count <= 0)
            site->claimed_bytes = (struct uncertain){site->claimed_count = 0};
        if (stratum)
            add_claim(stratum, site);
    }
    for (int level = 0; level < LEVELS; level++) {
        FOR_EACH_TALLY (stratum, strata->levels[level]) {
            uint64_t buffers = stratum->walked_bytes / strata->buffer_bytes;

            if (buffers >= BUFFERS_IN_LOCK_STEP &&
                LOCK_STEP_SHORTFALL * stratum->samples < buffers &&
                LOCK_STEP_SHORTFALL * stratum->claimed_bytes.value < stratum->bytes.value)
                stratum->guessed_bytes = stratum->claimed_bytes.value;
        }
    }
}

/* Sightings make up what a stratum's samples fall short by, if they are none or too few. */
static void claim_the_rest(struct strata *strata, GHashTable *sightings)
{
    g_autoptr(GHashTable) sums = tallies_new();

    FOR_EACH_TALLY (sighting, sightings) {
        const struct tally *stratum = stratum_of(strata, sighting);

        if (!stratum || sighting->claimed_bytes.value <= 0 ||
            stratum->guessed_bytes < stratum->claimed_bytes.value)
            continue;

        struct tally *sum = tallies_get(sums, stratum->key);

        sum->bytes.value = stratum->bytes.value - stratum->claimed_bytes.value;
        sum->claimed_bytes.value += sighting->claimed_bytes.value;
    }
    FOR_EACH_TALLY (sighting, sightings) {
        struct tally *stratum = stratum_of(strata, sighting),
                     claim = {sighting->key, .time_ns = sighting->time_ns};
        const struct tally *sum = stratum ? g_hash_table_lookup(sums, &stratum->key) : NULL;

        if (!sum || sum->bytes.value <= 0)
            continue;

        double factor = sum->bytes.value / sum->claimed_bytes.value;

        uncertain_add(&claim.claimed_bytes, &sighting->claimed_bytes, factor);
        claim.claimed_count = factor * sighting->claimed_count;
        tally_add(tallies_get(strata->sites, claim.key), &claim, &one);
        add_claim(stratum, &claim);
    }
}

static void take_site(const struct strata *strata, struct tally *site, site_taker *take,
                      void *context)
{
    const struct tally *stratum = site->claimed_bytes.value > 0 ? stratum_of(strata, site) : NULL;
    double own_bytes = site->bytes.value;

    if (stratum) {
        struct uncertain share = uncertain_share(&site->claimed_bytes, &stratum->claimed_bytes);

        uncertain_add_product(&site->bytes, &stratum->bytes, &share);
        site->count += stratum->count * site->claimed_count / stratum->claimed_count;
    }
    take(context, site,
         stratum && site->bytes.value > 2 * own_bytes &&
             2 * stratum->guessed_bytes > stratum->claimed_bytes.value);
}

static void retire(GHashTable **tallies, GHashTable **last)
{
    g_hash_table_unref(*last);
    *last = *tallies;
    *tallies = tallies_new();
}

void strata_split(struct strata *strata, bool is_last, site_taker *take, void *context)
{
    join_small_strata(strata);
    sum_claims(strata);
    claim_the_rest(strata, strata->sightings);
    claim_the_rest(strata, strata->last_sightings);
    if (is_last) /* it is cut short, and so it shares the samples of the one before */
        claim_the_rest(strata, strata->last_sites);
    FOR_EACH_TALLY (site, strata->sites)
        take_site(strata, site, take, context);
    retire(&strata->sites, &strata->last_sites);
    retire(&strata->sightings, &strata->last_sightings);
    for (int level = 0; level < LEVELS; level++) {
        FOR_EACH_TALLY (stratum, strata->levels[level]) {
            bool is_claimed = stratum->claimed_bytes.value > 0;

            stratum->samples = 0;
            if (!is_claimed && !is_last && stratum->epochs_waited++ < EPOCHS_TO_WAIT)
                continue;
            if (!is_claimed)
                take(context, stratum, false);
            g_hash_table_iter_remove(&iterator);
        }
    }
}
