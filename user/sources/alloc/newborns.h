/* Picks the objects that --lifetime follows when allocations are sampled.
 *
 * Samples alone are too few to size a leak among garbage, and a loop can keep a site from having
 * any. So it also follows the objects of bursts, and a few neighbours in each retired buffer, if
 * their size class is seen at one place alone. */
#pragma once

#include "buffer_walk.h"
#include "estimator/sample.h"
#include "source.h"

struct newborns;

/* The caller owns the result. */
struct newborns *newborns_new(const struct source_state *state);
void newborns_free(struct newborns *newborns);

void newborns_add_sample(struct newborns *newborns, const struct alloc_record *record,
                         const struct hit *hit, const struct sample *sample);

/* Takes each RECORD_BUMP, with the object before it or NULL. */
void newborns_add_sighting(struct newborns *newborns, const struct alloc_record *record,
                           const struct sample *object);

void newborns_add_buffer(struct newborns *newborns, const struct alloc_record *record,
                         const struct hit *hit, const struct buffer_walk *walk);
