/* Fits weighted samples to the runtime's own count of bytes. Pure arithmetic.
 *
 * Traps slow a thread down, so an armed interval sees fewer bytes than the same time unarmed would
 * have held, and the more so the faster the thread allocates. One factor for all would therefore
 * move bytes from fast code to slow code. Instead each sample carries an estimate of what its
 * interval missed, and the count decides how much of that was real. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct tally {
    double seen;   /* weighted */
    double missed; /* by the estimate */
};

/* The samples that are to share one count. */
struct sample_sum {
    struct tally bytes;
    double ceiling;      /* the bytes, had every buffer that they stand for been full */
    double slack;        /* bytes in buffers that began before these samples, or end after */
    double max_slowdown; /* of any of their intervals */
    bool has_gaps;       /* some have a weight above 1 */
    bool has_small;      /* some are of small objects */
};

/* Bytes that the runtime has counted, and the log has not been told of. It can be negative. */
struct residual {
    double bytes;
    double old_bytes; /* the part that earlier epochs left */
};

struct scale {
    double missed_share, factor;
};

/* What an interval missed for each byte that it saw, from a thread's time in traps. */
double slowdown_of(double share_in_traps);

void sample_sum_add(struct sample_sum *sum, const struct sample_sum *more);

/* For when there is no count. */
struct scale scale_by_estimate(void);

/* Makes the samples add up to `residual`, or as near as they can plausibly come. The rest is left
 * to later samples, which may explain it better. */
struct scale scale_to_residual(const struct sample_sum *sum, struct residual residual);

/* What an interval misses grows faster than the cost of a trap, so a cost that is off moves bytes
 * between fast and slow code. Gives the next epoch's factor on that cost, from this epoch's
 * `factor`, its samples, and the bytes that they turned out to have missed. */
double trap_factor_after(double factor, struct tally bytes, double found_missed_bytes);

double scale_apply(struct scale scale, struct tally tally);
