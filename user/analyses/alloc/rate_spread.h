/* How much the rate of allocation varies within a recording, and so how much it would between two.
 * All zeros is an empty one. */
#pragma once

#include <stdint.h>

#define RATE_BATCHES 16

struct rate_spread {
    double bytes; /* of the batch that is open. Its user adds to this */
    uint64_t since_ns;
    unsigned doublings; /* of the least length of a batch */
    unsigned count;
    struct {
        double bytes, ns;
    } batches[RATE_BATCHES];
};

/* All bytes up to that time have been added. */
void rate_spread_end_epoch(struct rate_spread *spread, uint64_t time_ns);

/* As struct load has it. */
double rate_spread_error(const struct rate_spread *spread);
