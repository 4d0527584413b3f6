#include "scale.h"

#include <glib.h>

#define MAX_SHARE_IN_TRAPS 0.9
#define MAX_CORRECTION 16.0
/* What chance and a rough estimate of the slowdown explain. */
#define USUAL_FACTOR 1.25
#define USUAL_MISSED_SHARE 3.0

#define LEARNING_RATE 0.15
#define MIN_TRAP_FACTOR 0.5
#define MAX_TRAP_FACTOR 3.0

double slowdown_of(double share_in_traps)
{
    double in_traps = MIN(share_in_traps, MAX_SHARE_IN_TRAPS);

    return in_traps / (1 - in_traps);
}

void sample_sum_add(struct sample_sum *sum, const struct sample_sum *more)
{
    sum->bytes.seen += more->bytes.seen;
    sum->bytes.missed += more->bytes.missed;
    sum->ceiling += more->ceiling;
    sum->slack += more->slack;
    sum->max_slowdown = MAX(sum->max_slowdown, more->max_slowdown);
    sum->has_gaps |= more->has_gaps;
    sum->has_small |= more->has_small;
}

struct scale scale_by_estimate(void)
{
    return (struct scale){.missed_share = 1, .factor = 1};
}

/* A count and its samples are not cut at quite the same moment, and a thread may end unseen. Such
 * errors must not land on a few samples, least of all where the probes saw everything. */
static double plausible_bytes(const struct sample_sum *sum, struct residual residual)
{
    double seen = sum->bytes.seen, ceiling = MAX(sum->ceiling, seen);

    if (!sum->has_gaps)
        return CLAMP(residual.bytes, MAX(seen / MAX_CORRECTION, seen - sum->slack),
                     ceiling + sum->slack);

    double most = MAX_CORRECTION * ceiling;
    /* More than this means that the intervals missed a burst, which the next epoch's may catch. */
    double usual = USUAL_FACTOR * ceiling + USUAL_MISSED_SHARE * sum->bytes.missed;

    /* Without small objects, the rest is most likely theirs, however long they have waited. */
    if (!sum->has_small)
        most = seen + sum->bytes.missed;
    else
        most = MIN(most, usual + MAX(residual.old_bytes, 0) / 2);
    return CLAMP(residual.bytes, seen / MAX_CORRECTION, most);
}

struct scale scale_to_residual(const struct sample_sum *sum, struct residual residual)
{
    struct scale scale = {.missed_share = 0, .factor = 1};
    double bytes = plausible_bytes(sum, residual);

    if (sum->bytes.seen <= 0)
        return scale;
    /* The fastest intervals also have the most chance in them, so they take a shortfall too. */
    if (sum->bytes.missed > 0)
        scale.missed_share = CLAMP((bytes - sum->bytes.seen) / sum->bytes.missed,
                                   (1 / MAX_CORRECTION - 1) / sum->max_slowdown,
                                   (MAX_CORRECTION - 1) / sum->max_slowdown);
    scale.factor = bytes / scale_apply(scale, sum->bytes);
    return scale;
}

double trap_factor_after(double factor, struct tally bytes, double found_missed_bytes)
{
    /* Where little was missed, the fit says more about chance than about the cost. */
    if (bytes.missed <= bytes.seen / 4)
        return factor;
    factor *= 1 + LEARNING_RATE * CLAMP(found_missed_bytes / bytes.missed - 1, -1, 1);
    return CLAMP(factor, MIN_TRAP_FACTOR, MAX_TRAP_FACTOR);
}

double scale_apply(struct scale scale, struct tally tally)
{
    return (tally.seen + scale.missed_share * tally.missed) * scale.factor;
}
