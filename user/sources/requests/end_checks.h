/* Finds the ends that no breakpoint has seen, by looking at the requests in flight: each the less
 * often, the older it is. It runs on the pacer's thread. */
#pragma once

#include "requests_records.h"
#include "source.h"

/* `text` is set unless the time is 0, which says that it is not known. */
struct found_end {
    uint64_t key, time_ns;
    bool is_unfinished;
    struct request_text text;
};

#define LEAST_REST_NS (NS_PER_MS / 2) /* between two looks at a request */

struct end_checks;

/* `ends` gets each struct found_end, to be freed. The caller owns the result. */
struct end_checks *end_checks_new(const struct source_state *state, struct in_flight_table *table,
                                  GAsyncQueue *ends);
void end_checks_free(struct end_checks *checks);

struct end_check_outcome {
    uint64_t youngest_ns; /* when the last of those in flight began, or 0 */
    uint64_t next_ns;     /* when to look again, or UINT64_MAX */
    bool is_whole;        /* else a GC has kept it from some */
};

enum end_check_pace {
    CHECK_ALL,
    CHECK_OFTEN,  /* those that are due, where nothing else will see their ends */
    CHECK_SELDOM, /* where the breakpoint should */
};

struct end_check_outcome end_checks_run(struct end_checks *checks, enum end_check_pace pace);

/* Takes out those that are still in flight. */
void end_checks_finish(struct end_checks *checks);
