/* Samples what the requests in flight are doing. It only reads, and costs the target nothing. */
#pragma once

#include "busy_cores.h"
#include "request_book.h"
#include "requests_records.h"
#include "source.h"

struct request_poll {
    const struct source_state *state;
    struct in_flight_table *table;
    const struct allocation_path *allocation;
    struct request_book *book;
    struct busy_cores cores;

    /* The rest are its own, and 0 at first. */
    uint64_t last_ns;
    double sure_age_ns;               /* an older request is sampled the less often */
    uint64_t searched[MAX_IN_FLIGHT]; /* by place: the key whose root was not found */
};

/* Each sample stands for the time since the last call, which was meant to be `planned_ns`. */
void request_poll_run(struct request_poll *poll, uint64_t planned_ns);
