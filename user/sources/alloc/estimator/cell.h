/* All that one probe group saw of one thread in one interval. It has one weight. */
#pragma once

#include "sample.h"
#include "tally.h"

struct cell {
    struct hit first;       /* with the interval's figures */
    double in_traps_ns;     /* the thread's time */
    uint32_t thinning;      /* the most of any hit */
    struct uncertain bytes; /* of all its tallies */
    GHashTable *tallies;
    struct tally *last_site; /* a buffer comes right after the sample that retired it */
    uint64_t last_bytes;
    struct uncertain weight; /* from fit_cells */
};

/* The caller owns the result. */
struct cell *cell_new(const struct hit *hit);
void cell_free(struct cell *cell);

/* As the estimator's functions of the same names. */
void cell_add_sample(struct cell *cell, const struct hit *hit, const struct sample *sample,
                     uint32_t buffer_bytes);
void cell_add_buffer(struct cell *cell, const struct hit *hit, const struct walked *objects,
                     size_t count);
void cell_add_overflow(struct cell *cell, const struct sample *sample, double bytes);

void cell_scale_errors(struct cell *cell, double factor);

/* Every large object is seen while they are few. */
static inline bool cell_is_exact(const struct cell *cell)
{
    return cell->first.group == GROUP_LARGE && cell->first.weight == 1 && cell->thinning <= 1;
}
