/* Cost and latency by route. */
#pragma once

#include "request_sums.h"

struct route_row {
    const char *route;
    uint64_t count, seen;
    struct amount alloc;
    uint64_t shared_bytes; /* of those, its share of what was allocated before routing */
    struct amount each;    /* for one request: its bytes, objects, latency and CPU time */
    struct bounds count_bounds, alloc_bounds, each_bounds;
    uint64_t cpu_samples, cpu_ns;
    uint64_t p50_ns, p99_ns, max_ns, total_ns;
    uint64_t time_ns[PART_COUNT]; /* they add up to `total_ns` */
    uint64_t each_ns[PART_COUNT];
    uint64_t time_samples, sampled_ns; /* what that division rests on */
    const char *division;              /* for people */
    struct doubt doubt;
    struct guesses guesses;
};

extern const struct table_type requests_table, latency_table;

/* Adds the summary line and those tables, and returns the struct route_row, which the report owns.
 * There are none if no request was seen. */
const GArray *route_rows_tabulate(const struct requests *requests, struct report *report);

/* Sampled time, scaled so that all of the route's adds up to the latency of its requests. */
uint64_t route_scale_ns(const struct route_row *row, uint64_t sampled_ns);

static inline uint64_t per_request(const struct route_row *row, uint64_t sum)
{
    return row->count ? (sum + row->count / 2) / row->count : 0;
}
