/* Gives cells their weights, so that they add up to the runtime's own count of bytes.
 *
 * One factor for all would move bytes from fast code to slow code: the intervals that allocate the
 * most have the most chance in them, and their traps slow them the most. So they take the most of
 * any difference. */
#pragma once

#include "cell.h"

struct fit {
    uint64_t seed;
    uint32_t buffer_bytes;
    double longest_gap_ns; /* between two intervals, lately */
    bool is_last;          /* epoch */

    /* What the runtime has counted in earlier epochs, less what was logged. It goes only to samples
     * that differ widely, as they do when they hit a burst of work that others have missed. */
    double residual_bytes;

    /* Of the cells that are being fitted. */
    double mean_bytes;
    double missed_bytes; /* by all of them, as traps slowed their threads */
};

/* `cells` holds struct cell. `counted_bytes` is theirs in this epoch, or NULL if it is not known.
 */
void fit_cells(struct fit *fit, const GPtrArray *cells, const double *counted_bytes);

/* Gives cells that were fitted in the last epoch new weights, so that they stand for up to `bytes`
 * of the gap after them. */
void fit_gap(struct fit *fit, const GPtrArray *cells, double bytes);
