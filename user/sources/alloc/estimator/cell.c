#include "cell.h"

#include <math.h>

struct cell *cell_new(const struct hit *hit)
{
    return g_memdup2(&(struct cell){*hit, .tallies = tallies_new()}, sizeof(struct cell));
}

void cell_free(struct cell *cell)
{
    g_hash_table_unref(cell->tallies);
    g_free(cell);
}

static struct tally *tally_of(struct cell *cell, const struct sample *sample)
{
    return tallies_get(cell->tallies,
                       (struct tally_key){cell->first.tid,
                                          size_class_of(sample->type, sample->size_bytes),
                                          sample->stack, sample->labels});
}

/* The hits that this one stands for, if one in `odds` is like it. */
static struct uncertain hits_like(const struct hit *hit, double odds, uint64_t cause)
{
    struct uncertain hits = {hit->thinning};

    uncertain_blur(&hits, hit->thinning * sqrt(1 - 1 / odds), cause);
    return hits;
}

static void add_objects(struct cell *cell, struct tally *tally, const struct uncertain *hits,
                        uint64_t bytes, uint64_t count)
{
    uncertain_add(&tally->bytes, hits, (double)bytes);
    uncertain_add(&cell->bytes, hits, (double)bytes);
    tally->count += hits->value * (double)count;
}

void cell_add_sample(struct cell *cell, const struct hit *hit, const struct sample *sample,
                     uint32_t buffer_bytes)
{
    struct tally *site = tally_of(cell, sample);
    struct uncertain hits = hits_like(hit, hit->thinning, hit->time_ns);
    double size = (double)MAX(sample->size_bytes, 1);

    add_objects(cell, site, &hits, sample->size_bytes, 1);
    site->samples++;
    site->time_ns = hit->time_ns;
    cell->last_site = site;
    cell->last_bytes = sample->size_bytes;
    cell->thinning = MAX(cell->thinning, hit->thinning);
    cell->in_traps_ns += hit->thinning * hit->cost_ns;
    if (hit->group == GROUP_LARGE || size >= buffer_bytes)
        return;
    /* An object is sampled with a chance of about its size over the buffer's. So it stands for a
     * buffer's worth of its site, of which all but itself is in the walks. */
    hits = hits_like(hit, hit->thinning * (buffer_bytes / size), ~hit->time_ns);
    uncertain_add(&site->claimed_bytes, &hits, buffer_bytes - size);
    site->claimed_count += hits.value * (buffer_bytes / size - 1);
}

void cell_add_buffer(struct cell *cell, const struct hit *hit, const struct walked *objects,
                     size_t count)
{
    struct uncertain hits = hits_like(hit, hit->thinning, hit->time_ns);
    double before = cell->bytes.value;

    for (const struct walked *each = objects; each < objects + count; each++) {
        struct tally *tally =
            tally_of(cell, &(struct sample){each->type, WALKED, each->bytes / MAX(each->count, 1)});

        add_objects(cell, tally, &hits, each->bytes, each->count);
        tally->walked_bytes += each->bytes;
        tally->time_ns = hit->time_ns;
    }
    if (!cell->last_site || cell->last_site->time_ns != hit->time_ns)
        return;
    cell->last_site->retired_bytes += cell->bytes.value - before;
    cell->last_site->retiring_bytes += hits.value * (double)cell->last_bytes;
}

void cell_add_overflow(struct cell *cell, const struct sample *sample, double bytes)
{
    struct tally *site = tally_of(cell, sample);

    site->bytes.value += bytes;
    site->count += bytes / (double)MAX(sample->size_bytes, 1);
    site->time_ns = cell->first.time_ns;
    cell->bytes.value += bytes;
}

static void scale_error(struct uncertain *estimate, double factor)
{
    for (int i = 0; i < REPLICATES; i++)
        estimate->deviations[i] *= factor;
}

void cell_scale_errors(struct cell *cell, double factor)
{
    scale_error(&cell->bytes, factor);
    FOR_EACH_TALLY (tally, cell->tallies) {
        scale_error(&tally->bytes, factor);
        scale_error(&tally->claimed_bytes, factor);
    }
}
