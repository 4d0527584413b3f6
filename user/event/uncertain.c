#include "uncertain.h"

#include <glib.h>
#include <math.h>

#define STEPS_IN_AN_OCTAVE 4

struct uncertain uncertain_share(const struct uncertain *part, const struct uncertain *whole)
{
    struct uncertain share = {0};
    double value = part->value / whole->value;

    uncertain_add(&share, part, 1 / whole->value);
    uncertain_add(&share, whole, -value / whole->value);
    share.value = value;
    return share;
}

static uint64_t scrambled(uint64_t word)
{
    for (int round = 0; round < 3; round++)
        word = (word ^ word >> 31) * UINT64_C(0x9e3779b97f4a7c15);
    return word;
}

void uncertain_blur(struct uncertain *estimate, double deviation, uint64_t cause)
{
    uint64_t signs = scrambled(cause) >> (64 - REPLICATES);

    for (int i = 0; i < REPLICATES; i++)
        estimate->deviations[i] += signs >> i & 1 ? deviation : -deviation;
}

double uncertain_variance(const struct uncertain *estimate)
{
    double sum = 0;

    for (int i = 0; i < REPLICATES; i++)
        sum += estimate->deviations[i] * estimate->deviations[i];
    return sum / REPLICATES;
}

static double unit_of(const struct event_error *error, double value)
{
    return value * exp2(-(double)error->fineness / STEPS_IN_AN_OCTAVE);
}

struct event_error uncertain_pack(const struct uncertain *estimate)
{
    double largest = 0;

    for (int i = 0; i < REPLICATES; i++)
        largest = MAX(largest, fabs(estimate->deviations[i]));

    double fineness = STEPS_IN_AN_OCTAVE * log2(INT8_MAX * estimate->value / MAX(largest, 1e-3));
    struct event_error error = {.fineness = (uint8_t)CLAMP(fineness, 1, UINT8_MAX)};
    double unit = unit_of(&error, estimate->value);

    for (int i = 0; i < REPLICATES; i++)
        error.deviations[i] =
            (int8_t)lround(CLAMP(estimate->deviations[i] / unit, -INT8_MAX, INT8_MAX));
    return error;
}

struct uncertain uncertain_unpack(const struct event_error *error, double value)
{
    struct uncertain estimate = {value};
    double unit = unit_of(error, value);

    for (int i = 0; i < REPLICATES; i++)
        estimate.deviations[i] = error->deviations[i] * unit;
    return estimate;
}
