/* Shares each epoch's estimate of a site and size class among the objects that were followed from
 * it, so that their outcomes add up to exactly what was allocated. */
#pragma once

#include "tracked.h"

#include <allocbpf/event.h>

struct weigher;

/* The caller owns the result. */
struct weigher *weigher_new(void);
void weigher_free(struct weigher *weigher);

void weigher_add_estimate(struct weigher *weigher, const struct event_alloc *estimate,
                          uint32_t size_class);

/* Takes each raw object of the epoch once, before any is weighed. */
void weigher_count(struct weigher *weigher, struct tracked *object);

/* Gives it its share, which may be nothing. */
void weigher_weigh(struct weigher *weigher, struct tracked *object);

/* Gives the same share to an earlier copy of a live object that has been weighed. */
void weigher_weigh_copy(const struct weigher *weigher, struct tracked *copy);

void weigher_close_epoch(struct weigher *weigher);
