/* How far an estimate may be off, and the 95% interval that follows. See
 * docs/internals/sampling.md. */
#pragma once

#include "amount.h"
#include "uncertain.h"

/* Of the part of an amount that is estimated. They add as amounts do. */
struct doubt {
    struct uncertain bytes, count;
    double bytes_variance, count_variance; /* that no replicate shows */
    double guessed_bytes;                  /* at a stack that lock step may have picked */
    uint64_t samples;
};

struct bounds {
    uint64_t bytes_low, bytes_high, count_low, count_high;
    double chance; /* the part of the bytes by which chance alone may have put them off */
};

/* What may belong to a row, and was given to none. */
struct remainder {
    double share;         /* for each estimated byte that has a row */
    double guessed_bytes; /* in all rows */
    bool is_by_stack;     /* the rows tell stacks apart, and not only types */
};

static inline bool event_is_estimate(const struct event *event)
{
    return event->error.fineness || event->alloc.samples != event->alloc.count ||
           !event->alloc.samples;
}

/* An EVENT_ALLOC that is an estimate. */
void doubt_add_event(struct doubt *doubt, const struct event *event);

/* That share of another amount. */
void doubt_add(struct doubt *sum, const struct doubt *more, double share);

/* `doubt` is NULL if the amount is exact. */
struct bounds bounds_of(struct amount amount, const struct doubt *doubt,
                        const struct remainder *remainder);

struct bounds bounds_of_count(uint64_t count, double variance);

/* `figure + change`, within the range of figures. */
uint64_t bound_at(uint64_t figure, double change);

/* For a count of ticks out of all that a clock has had. */
struct bounds bounds_of_ticks(uint64_t count, uint64_t ticks);

/* The columns KEY_low and KEY_high of a table, for the bytes or the count of a struct bounds. */
#define BOUND(key, unit, row, member)                                                              \
    {                                                                                              \
        key, "", unit, FIELD(row, member), .is_bound = true                                        \
    }
/* NOLINTBEGIN(bugprone-macro-parentheses): it names a member */
#define BOUNDS(key, unit, row, member)                                                             \
    BOUND(key "_low", unit, row, member##_low), BOUND(key "_high", unit, row, member##_high)
/* NOLINTEND(bugprone-macro-parentheses) */
