/* The bytes that the runtime has counted in this epoch: in all, and for each thread, by its
 * allocation context. */
#pragma once

#include "runtime.h"

struct counters {
    GHashTable *threads;
    uint64_t readings, last_total;
    double epoch_bytes;
};

void counters_init(struct counters *counters);
void counters_clear(struct counters *counters);

/* `threads` holds struct thread_bytes. The first reading is where it starts from. */
void counters_note(struct counters *counters, const GArray *threads, uint64_t total);

/* Each gives NULL if the figure is not known. */
const double *counters_total(const struct counters *counters);
const double *counters_of(const struct counters *counters, uint64_t context);

void counters_close_epoch(struct counters *counters);
