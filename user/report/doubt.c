#include "doubt.h"

#include <glib.h>
#include <math.h>

#define NORMAL_QUANTILE 1.96
#define STUDENT_QUANTILE 2.145
_Static_assert(REPLICATES == 14, "the quantile is for that many degrees of freedom");
#define MAX_BOUND 9e18

void doubt_add_event(struct doubt *doubt, const struct event *event)
{
    double bytes = (double)event->alloc.bytes, count = (double)event->alloc.count;
    struct doubt more = {
        uncertain_unpack(&event->error, bytes), uncertain_unpack(&event->error, count),
        .guessed_bytes = event->error.is_stack_guessed ? bytes : 0, event->alloc.samples};

    /* A log without replicates has only the number of its samples. */
    if (!event->error.fineness && more.samples) {
        more.bytes_variance = bytes * bytes / (double)more.samples;
        more.count_variance = count * count / (double)more.samples;
    }
    doubt_add(doubt, &more, 1);
}

void doubt_add(struct doubt *sum, const struct doubt *more, double share)
{
    uncertain_add(&sum->bytes, &more->bytes, share);
    uncertain_add(&sum->count, &more->count, share);
    sum->bytes_variance += share * share * more->bytes_variance;
    sum->count_variance += share * share * more->count_variance;
    sum->guessed_bytes += share * more->guessed_bytes;
    saturating_add(&sum->samples, more->samples);
}

/* As parts of the estimate. */
struct range {
    double below, above;
};

/* Replicates cannot show how a stratum with one sample is split, so any stack may be off by one. */
static double chance_of(const struct uncertain *estimate, double variance, double samples)
{
    double replicated = uncertain_variance(estimate), square = estimate->value * estimate->value;

    if (square <= 0)
        return 0;
    return sqrt(STUDENT_QUANTILE * STUDENT_QUANTILE * replicated / square +
                NORMAL_QUANTILE * NORMAL_QUANTILE * (variance / square + 1 / (samples * samples)));
}

/* The variance grows with the true figure, so few samples leave more room above than below. */
static struct range range_of(double chance)
{
    double shift = chance * chance / 2, half = sqrt(chance * chance + shift * shift);

    return (struct range){half - shift, half + shift};
}

/* A float drops the digits that depend on the order in which doubts were added. A damaged log can
 * give any number, or none. */
uint64_t bound_at(uint64_t figure, double change)
{
    uint64_t size = (uint64_t)roundf((float)(fabs(change) < MAX_BOUND ? fabs(change) : MAX_BOUND));

    if (change < 0)
        return saturating_span(size, figure);
    saturating_add(&figure, size);
    return figure;
}

struct bounds bounds_of(struct amount amount, const struct doubt *doubt,
                        const struct remainder *remainder)
{
    if (!doubt || doubt->bytes.value <= 0)
        return (struct bounds){amount.bytes, amount.bytes, amount.count, amount.count};

    double samples = remainder->is_by_stack ? (double)MAX(doubt->samples, 1) : INFINITY;
    double chance = chance_of(&doubt->bytes, doubt->bytes_variance, samples);
    struct range bytes = range_of(chance);
    struct range count = range_of(chance_of(&doubt->count, doubt->count_variance, samples));
    struct range more = {0, remainder->share};

    if (remainder->is_by_stack && doubt->guessed_bytes > 0) {
        more.below = doubt->guessed_bytes / doubt->bytes.value;
        more.above += MAX(remainder->guessed_bytes - doubt->guessed_bytes, 0) / doubt->bytes.value;
    }
    return (struct bounds){
        bound_at(amount.bytes, -MIN(bytes.below + more.below, 1) * doubt->bytes.value),
        bound_at(amount.bytes, (bytes.above + more.above) * doubt->bytes.value),
        bound_at(amount.count, -MIN(count.below + more.below, 1) * doubt->count.value),
        bound_at(amount.count, (count.above + more.above) * doubt->count.value),
        chance * doubt->bytes.value / (double)MAX(amount.bytes, 1)};
}

struct bounds bounds_of_count(uint64_t count, double variance)
{
    struct range range = range_of(NORMAL_QUANTILE * sqrt(variance) / (double)MAX(count, 1));

    return (struct bounds){.count_low = bound_at(count, -range.below * (double)count),
                           .count_high = bound_at(count, range.above * (double)count)};
}

/* Wilson's interval. */
struct bounds bounds_of_ticks(uint64_t count, uint64_t ticks)
{
    double all = (double)MAX(MAX(ticks, count), 1), share = (double)count / all;
    double square = NORMAL_QUANTILE * NORMAL_QUANTILE, shrinking = all / (all + square);
    double shift = (square / 2 - square * share) * shrinking;
    double half = sqrt(square * all * share * (1 - share) + square * square / 4) * shrinking;

    return (struct bounds){.count_low = bound_at(count, MIN(shift - half, 0)),
                           .count_high = bound_at(count, MAX(shift + half, 0))};
}
