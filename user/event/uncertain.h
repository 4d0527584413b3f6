/* An estimate with its error. Each deviation is by how much the estimate would change in one
 * replicate, which has drawn every chance in the recording anew. The mean of their squares is the
 * variance. They add as the estimates do, so a sum has its error however its parts are related.
 * See docs/internals/sampling.md. */
#pragma once

#include <allocbpf/event.h>

struct uncertain {
    double value;
    double deviations[REPLICATES];
};

static inline void uncertain_add(struct uncertain *sum, const struct uncertain *more, double factor)
{
    sum->value += factor * more->value;
    for (int i = 0; i < REPLICATES; i++)
        sum->deviations[i] += factor * more->deviations[i];
}

static inline void uncertain_add_product(struct uncertain *sum, const struct uncertain *a,
                                         const struct uncertain *b)
{
    uncertain_add(sum, a, b->value);
    for (int i = 0; i < REPLICATES; i++)
        sum->deviations[i] += a->value * b->deviations[i];
}

/* `whole` is not 0. */
struct uncertain uncertain_share(const struct uncertain *part, const struct uncertain *whole);

/* Adds an error with that standard deviation. Errors with the same `cause` move together, and all
 * others are independent. */
void uncertain_blur(struct uncertain *estimate, double deviation, uint64_t cause);

double uncertain_variance(const struct uncertain *estimate);

/* The error is kept as a part of the value, so it serves for bytes and for objects. */
struct event_error uncertain_pack(const struct uncertain *estimate);
struct uncertain uncertain_unpack(const struct event_error *error, double value);
