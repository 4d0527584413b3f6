/* The sites that are sampled often enough to be in lock step, and what bursts have shown of them.
 */
#pragma once

#include "loop.h"

struct hot_sites {
    GHashTable *sites;
    uint64_t epoch, samples; /* of this epoch */
};

void hot_sites_init(struct hot_sites *hot);
void hot_sites_clear(struct hot_sites *hot);

/* Counts a sample. Returns how many allocations a burst at its site should have, or 0 for none. */
unsigned hot_sites_count(struct hot_sites *hot, const struct sample *sample);

/* `start` is the sample for which the burst was asked, or NULL. Returns false if `start` is in no
 * loop. */
bool hot_sites_add_burst(struct hot_sites *hot, const struct sample *start,
                         const struct sample *burst, size_t count);

/* The struct loop_site of the loop that a burst has lately found there, or NULL. */
const GArray *hot_sites_loop(const struct hot_sites *hot, uint32_t type, uint32_t stack);

/* A site's sizes may change too slowly for a burst to show it. */
void hot_sites_note_size(struct hot_sites *hot, uint32_t size_class, uint32_t stack);

bool hot_sites_has(const struct hot_sites *hot, uint32_t type, uint32_t stack);

void hot_sites_close_epoch(struct hot_sites *hot);
