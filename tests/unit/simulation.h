/* A made-up runtime under the sampler: one thread that bumps through buffers, is slowed by traps,
 * and is seen in intervals. What it really allocated is known, so estimates can be judged. */
#pragma once

#include "alloc/estimator/estimator.h"
#include "doubt.h"

enum {
    BUFFER = 1024,
    UNKNOWN = 1, /* as a type, and as a stack */
    IDS = 256,
};

struct allocation {
    struct sample object;
    double before_ns; /* of other work */
};

struct simulation {
    /* Gives the program's allocation with that number. */
    struct allocation (*program)(uint64_t number, GRand *random);
    uint32_t seed;
    double seconds;
    double weight; /* of each interval */
    uint32_t thinning;
    double trap_factor; /* what a trap costs over what the samples say; 0 for 1 */
    bool lacks_bursts;
};

struct row {
    double true_bytes;
    struct amount amount;
    struct doubt doubt;
};

struct outcome_of_run {
    struct row types[IDS], stacks[IDS], total;
};

/* The caller frees the result. */
struct outcome_of_run *simulate(struct simulation simulation);

struct bounds bounds_of_stack(const struct outcome_of_run *run, uint32_t stack);
struct bounds bounds_of_type(const struct outcome_of_run *run, uint32_t type);
