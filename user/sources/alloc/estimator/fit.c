#include "fit.h"

#include <math.h>

#define MAX_SHARE_IN_TRAPS 0.9
#define DOUBT_OF_TRAP_COST 0.3
#define DOUBT_OF_AN_ARMED_CELL 0.01 /* against one that stands for long gaps */
#define DOUBT_OF_A_USUAL_CELL 0.1
#define MAX_SHRINKING 16
/* More than these explain was a burst that no interval saw. */
#define USUAL_EXCESS 0.25
#define USUAL_TRAP_FACTOR 2
#define USUAL_GAPS 1.5
#define USUAL_DEVIATIONS 3
#define LAST_EXCESS 3 /* times that, since no later epoch can explain it better */

/* What it would have seen more, for each byte, had traps not slowed its thread. */
static double slowdown_of(const struct cell *cell)
{
    double in_traps = MIN(cell->in_traps_ns / MAX(cell->first.length_ns, 1), MAX_SHARE_IN_TRAPS);

    return in_traps / (1 - in_traps);
}

static double missed_by(const struct cell *cell)
{
    return (cell->first.weight - 1) * slowdown_of(cell);
}

static double bytes_in_a_gap(const struct fit *fit, const struct cell *cell)
{
    return cell->bytes.value * (1 + slowdown_of(cell)) * fit->longest_gap_ns /
           MAX(cell->first.length_ns, 1);
}

/* Intervals are spread evenly, so only their differences from their neighbours are chance. */
static struct uncertain first_weight(const struct fit *fit, const struct cell *cell)
{
    const struct hit *hit = &cell->first;
    struct uncertain weight = {hit->weight + missed_by(cell)};
    double deviation = weight.value * sqrt((1 - 1 / hit->weight) / 2);
    uint64_t cause = fit->seed + ((uint64_t)hit->group << 32) + hit->interval;

    uncertain_blur(&weight, deviation, cause + 1);
    uncertain_blur(&weight, -deviation, cause + 2);
    uncertain_blur(&weight, DOUBT_OF_TRAP_COST * missed_by(cell), fit->seed);
    return weight;
}

static double bytes_of(const struct cell *cell)
{
    return cell->weight.value * cell->bytes.value;
}

/* About the covariance of its bytes with all, over its bytes. One that stands out is of a phase
 * that few intervals hit, and a trap's cost is off in all alike. */
static double doubt_of(const struct fit *fit, const struct cell *cell)
{
    double bytes = bytes_of(cell), missed = missed_by(cell);

    if (cell_is_exact(cell))
        return 0;
    return (DOUBT_OF_A_USUAL_CELL * bytes + MAX(bytes - fit->mean_bytes, 0)) *
               (1 + DOUBT_OF_AN_ARMED_CELL - 1 / cell->first.weight) +
           (double)fit->buffer_bytes * MAX(cell->thinning, 1) +
           DOUBT_OF_TRAP_COST * DOUBT_OF_TRAP_COST * fit->missed_bytes * missed /
               (cell->first.weight + missed);
}

static double factor_of(const struct fit *fit, const struct cell *cell, double pull)
{
    return pull >= 0 ? 1 + pull * doubt_of(fit, cell) : 1 / (1 - pull * doubt_of(fit, cell));
}

/* Newton's method. The sum is convex in the pull, and straight where that is positive. */
static double pull_for(const struct fit *fit, const GPtrArray *cells, double wanted_bytes)
{
    double pull = 0;

    for (int step = 0; step < 100; step++) {
        double excess = -wanted_bytes, slope = 0;

        for (guint i = 0; i < cells->len; i++) {
            double factor = factor_of(fit, cells->pdata[i], pull);
            double bytes = bytes_of(cells->pdata[i]);

            excess += bytes * factor;
            slope += bytes * doubt_of(fit, cells->pdata[i]) * (pull < 0 ? factor * factor : 1);
        }
        if (fabs(excess) < 0.5 || slope <= 0)
            break;
        pull -= excess / slope;
    }
    return pull;
}

/* The count is certain, so in each replicate too the cells must add up to it. */
static void pull_weights(const struct fit *fit, const GPtrArray *cells, double pull)
{
    struct uncertain sum = {0};
    double variance = 0;

    for (guint i = 0; i < cells->len; i++) {
        struct cell *cell = cells->pdata[i];
        struct uncertain weight = {0};

        uncertain_add(&weight, &cell->weight, factor_of(fit, cell, pull));
        cell->weight = weight;
        uncertain_add_product(&sum, &cell->weight, &cell->bytes);
        variance += bytes_of(cell) * doubt_of(fit, cell);
    }
    sum.value = 0;
    for (guint i = 0; variance > 0 && i < cells->len; i++) {
        struct cell *cell = cells->pdata[i];

        uncertain_add(&cell->weight, &sum, -cell->weight.value * doubt_of(fit, cell) / variance);
    }
}

/* The differences between intervals show the chance within each too. But they do not for the time
 * that was armed, nor for a cell that has most of the bytes, since the fit undoes its error. */
static void weigh_first(const struct fit *fit, const GPtrArray *cells)
{
    double bytes = 0;

    for (guint i = 0; i < cells->len; i++) {
        struct cell *cell = cells->pdata[i];

        cell->weight = first_weight(fit, cell);
        bytes += bytes_of(cell);
    }
    for (guint i = 0; i < cells->len; i++) {
        struct cell *cell = cells->pdata[i];
        double armed = 1 / cell->first.weight;

        if (armed < 1)
            cell_scale_errors(cell, sqrt(armed + (1 - armed) * bytes_of(cell) / MAX(bytes, 1)));
    }
}

void fit_cells(struct fit *fit, const GPtrArray *cells, const double *counted_bytes)
{
    struct uncertain all = {0};
    double exact = 0, seen = 0, intervals = 0, missed = 0, in_a_gap = 0;

    weigh_first(fit, cells);
    for (guint i = 0; i < cells->len; i++) {
        struct cell *cell = cells->pdata[i];

        uncertain_add_product(&all, &cell->weight, &cell->bytes);
        exact += cell_is_exact(cell) ? bytes_of(cell) : 0;
        seen += cell_is_exact(cell) ? 0 : cell->bytes.value;
        intervals += cell->first.weight > 1;
        missed += missed_by(cell) * cell->bytes.value;
        if (cell->first.group == GROUP_SMALL)
            in_a_gap = MAX(in_a_gap, bytes_in_a_gap(fit, cell));
    }
    if (!counted_bytes)
        return;

    double sampled = all.value - exact, counted = *counted_bytes - exact;
    double chance = USUAL_DEVIATIONS * sqrt(uncertain_variance(&all));
    double usual = USUAL_EXCESS * sampled + USUAL_TRAP_FACTOR * missed + chance;
    double most = sampled + MAX(usual, USUAL_GAPS * in_a_gap);
    double of_residual = MIN(fit->residual_bytes, MAX(chance - USUAL_EXCESS * sampled, 0));
    double bytes = CLAMP(sampled, counted + of_residual, counted + fit->residual_bytes);

    if (fit->is_last && bytes - sampled <= LAST_EXCESS * (most - sampled))
        most = MAX(most, bytes);
    /* A count may lag behind the samples, but they prove no more than what they saw. */
    bytes = CLAMP(bytes, MIN(sampled / MAX_SHRINKING, seen), most);
    fit->residual_bytes += counted - bytes;
    fit->missed_bytes = missed;
    fit->mean_bytes = sampled / MAX(intervals, 1);
    pull_weights(fit, cells, pull_for(fit, cells, exact + bytes));
}

void fit_gap(struct fit *fit, const GPtrArray *cells, double bytes)
{
    double in_a_gap = 0;

    for (guint i = 0; i < cells->len; i++)
        in_a_gap += bytes_in_a_gap(fit, cells->pdata[i]);
    bytes = MIN(bytes, USUAL_GAPS * in_a_gap);
    for (guint i = 0; i < cells->len; i++) {
        struct cell *cell = cells->pdata[i];

        cell->weight = (struct uncertain){bytes > 0 ? bytes * bytes_in_a_gap(fit, cell) / in_a_gap /
                                                          MAX(cell->bytes.value, 1)
                                                    : 0};
    }
    fit->residual_bytes -= bytes;
}
