#include "rate_spread.h"

#include <allocbpf/units.h>
#include <math.h>

#define LEAST_BATCH_NS (800 * NS_PER_MS) /* so that one epoch makes one */
#define LEAST_BATCHES 3

/* The first epoch is left out, since sampling is still finding its pace. */
void rate_spread_end_epoch(struct rate_spread *spread, uint64_t time_ns)
{
    double ns = (double)time_ns - (double)spread->since_ns;

    if (spread->since_ns && ns >= 0 && ns < ldexp(LEAST_BATCH_NS, (int)spread->doublings))
        return;
    if (spread->since_ns && ns > 0) {
        spread->batches[spread->count].bytes = spread->bytes;
        spread->batches[spread->count++].ns = ns;
    }
    spread->bytes = 0;
    spread->since_ns = time_ns;
    if (spread->count < RATE_BATCHES)
        return;
    spread->count /= 2;
    spread->doublings++;
    for (uint64_t i = 0; i < spread->count; i++) {
        spread->batches[i].bytes = spread->batches[2 * i].bytes + spread->batches[2 * i + 1].bytes;
        spread->batches[i].ns = spread->batches[2 * i].ns + spread->batches[2 * i + 1].ns;
    }
}

/* A drift does not average out, so it is at least the deviation of one batch. */
double rate_spread_error(const struct rate_spread *spread)
{
    double bytes = 0, ns = 0, squares = 0, count = spread->count;

    if (spread->count < LEAST_BATCHES)
        return -1;
    for (unsigned i = 0; i < spread->count; i++) {
        bytes += spread->batches[i].bytes;
        ns += spread->batches[i].ns;
    }
    for (unsigned i = 0; bytes > 0 && i < spread->count; i++)
        squares += pow(spread->batches[i].bytes / spread->batches[i].ns * ns / bytes - 1, 2);

    double quantile = 1.96 + 4.7 / (count - 1); /* near Student's */

    return sqrt(squares / (count - 1)) * fmax(quantile / sqrt(count), 1);
}
