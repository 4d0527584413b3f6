/* What the analysis keeps, for the files that make its tables. Every key has the route among its
 * labels and never the trace, so memory does not follow the number of requests. */
#pragma once

#include "analysis.h"

#include <allocbpf/units.h>

#define SLOWEST_OF_A_ROUTE 10
#define GUESS_GROUPS 32
#define GUESS_GROUP_NS (200 * NS_PER_MS) /* about one interval of the traps */

/* The part of a count that is estimated. Requests come in bursts, so the spread among groups of
 * intervals shows its error. Time is dealt out to the groups in turn, so a trend adds little. */
struct guesses {
    double groups[GUESS_GROUPS];
    double count, seen;
    double variance; /* if requests were independent */
};

static inline uint64_t guess_group_at(uint64_t time_ns)
{
    return time_ns / GUESS_GROUP_NS % GUESS_GROUPS;
}

struct slow_request {
    uint64_t time_ns;
    struct event_request request;
    char *trace;
};

/* Of one process. */
struct route {
    struct site_key key;
    uint64_t seen, count, total_ns;
    struct guesses guesses;
    GArray *slowest; /* struct slow_request, the slowest first */
};

struct requests {
    struct recording *recording;
    GHashTable *routes;      /* of struct route */
    struct sites *latencies; /* the detail is a class of latencies */
    struct sites *times;     /* the detail is an enum request_part, and the count is samples */
    struct sites *allocations, *cpu;
    struct facts *latency_facts, *time_facts; /* with the same details */
    struct facts *guess_facts;                /* the detail is a group */
};

/* For people. */
static inline const char *part_name(enum request_part part)
{
    static const char *const names[] = {
        [PART_UNKNOWN] = "unknown",  [PART_RUNNING] = "running", [PART_GC] = "gc",
        [PART_LOCK] = "lock",        [PART_BLOCKED] = "blocked", [PART_QUEUED] = "queued",
        [PART_AWAITING] = "awaiting"};

    return names[part];
}

static inline const char *route_name(const struct recording *recording, struct site_key key)
{
    const char *route = site_key_route(recording, key);

    return route ? route : NAME_NO_REQUEST;
}

static inline uint64_t route_longest_ns(const struct route *route)
{
    return g_array_index(route->slowest, struct slow_request, 0).request.ns;
}
