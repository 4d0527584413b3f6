/* One thread's samples in one round of the estimator. */
#pragma once

#include "estimator.h"
#include "scale.h"
#include "shape.h"

/* The triggers of one shape at one stack. */
struct site_tally {
    uint32_t shape, stack;
    uint64_t samples, time_ns;
    double exact_bytes, exact_count; /* of objects that are all seen */
    struct tally bytes, count;
    struct tally byte_claim, count_claim; /* on the shape's walked objects */
};

/* The walked objects of one shape. */
struct shape_tally {
    uint32_t shape;
    struct tally bytes, count;
    uint64_t bytes_since_trigger;     /* not weighted */
    double byte_claims, count_claims; /* for the estimator to sum */
};

/* A slot's slowdown is known only when the slot is over. */
struct open_slot {
    uint32_t number;
    double share_in_traps;
    GArray *additions;
};

struct account {
    uint32_t tid, buffer_bytes;
    double trap_factor; /* on the samples' hit_share */
    uint64_t context;
    unsigned slots; /* that it was seen in */
    double exact_bytes;
    struct sample_sum sum;
    GHashTable *sites;  /* a set of struct site_tally */
    GHashTable *shapes; /* shape -> struct shape_tally */
    struct open_slot open[LANES_PER_TARGET];
};

/* The caller owns the result. */
struct account *account_new(uint32_t tid, uint32_t buffer_bytes, double trap_factor);
void account_free(struct account *account);

/* As the estimator's functions of the same names. Adding walked objects gives their tally. */
void account_add_object(struct account *account, const struct sample *sample, uint32_t stack);
const struct shape_tally *account_add_walked(struct account *account, const struct sample *sample,
                                             uint32_t type, uint64_t bytes, uint64_t count);
void account_add_overflow(struct account *account, const struct sample *sample, uint32_t stack);

/* Call it before reading the tallies. */
void account_close(struct account *account);
