/* A log may hold any number. Sums stop at the largest that every output format can carry. */
#pragma once

#include <stdint.h>

static inline void saturating_add(uint64_t *sum, uint64_t more)
{
    *sum = more > (uint64_t)INT64_MAX - *sum ? (uint64_t)INT64_MAX : *sum + more;
}

static inline uint64_t saturating_product(uint64_t a, uint64_t b)
{
    return b && a > (uint64_t)INT64_MAX / b ? (uint64_t)INT64_MAX : a * b;
}

/* `later - earlier`, or 0 if they are the other way round. */
static inline uint64_t saturating_span(uint64_t earlier, uint64_t later)
{
    uint64_t span = 0;

    saturating_add(&span, later > earlier ? later - earlier : 0);
    return span;
}

/* That share of `number`, or all of it if `part` is not less than `whole`. */
static inline uint64_t part_of(uint64_t number, uint64_t part, uint64_t whole)
{
    return part < whole ? (uint64_t)((unsigned __int128)number * part / whole) : number;
}

/* For sorting: the smaller first. */
static inline int order_of(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}
