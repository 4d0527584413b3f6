#include "scale.h"

#include <glib.h>

#define MAX_SHARE_IN_TRAPS 0.9
#define MAX_CORRECTION 16.0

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
}

struct scale scale_by_estimate(void)
{
    return (struct scale){.missed_share = 1, .factor = 1};
}

/* A count and its samples are not cut at quite the same moment, and a thread may end unseen. Such
 * errors must not land on a few samples, least of all where the probes saw everything. */
static double plausible_bytes(const struct sample_sum *sum, double counted_bytes)
{
    double least = sum->bytes.seen / MAX_CORRECTION, most = MAX(sum->ceiling, sum->bytes.seen);

    if (sum->has_gaps)
        most *= MAX_CORRECTION;
    else
        least = MAX(least, sum->bytes.seen - sum->slack);
    return CLAMP(counted_bytes, least, most + sum->slack);
}

struct scale scale_to_count(const struct sample_sum *sum, double counted_bytes)
{
    struct scale scale = {.missed_share = 0, .factor = 1};
    double bytes = plausible_bytes(sum, counted_bytes);

    if (sum->bytes.seen <= 0)
        return scale;
    /* The fastest slots also have the most chance in them, so they take a shortfall too. */
    if (sum->bytes.missed > 0)
        scale.missed_share = CLAMP((bytes - sum->bytes.seen) / sum->bytes.missed,
                                   (1 / MAX_CORRECTION - 1) / sum->max_slowdown,
                                   (MAX_CORRECTION - 1) / sum->max_slowdown);
    scale.factor = bytes / scale_apply(scale, sum->bytes);
    return scale;
}

double scale_apply(struct scale scale, struct tally tally)
{
    return (tally.seen + scale.missed_share * tally.missed) * scale.factor;
}
