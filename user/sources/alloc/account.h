/* One thread's samples in one epoch of the estimator. */
#pragma once

#include "sample.h"
#include "scale.h"
#include "size_class.h"

#include <glib.h>

/* The sampled objects of one size class at one stack. */
struct site_tally {
    uint32_t size_class, stack;
    uint64_t samples, time_ns;
    double exact_bytes, exact_count; /* of objects that are all seen */
    struct tally bytes, count;
    struct tally byte_claim, count_claim; /* on the size class's walked objects */
};

/* The walked objects of one size class. */
struct size_class_tally {
    uint32_t size_class;
    struct tally bytes, count;
    uint64_t bytes_since_sample;      /* not weighted */
    double byte_claims, count_claims; /* for the estimator to sum */
};

/* An interval's slowdown is known only when the interval is over. */
struct open_interval {
    uint32_t number;
    double share_in_traps;
    GArray *additions;
};

struct account {
    uint32_t tid, buffer_bytes;
    double trap_factor; /* on the samples' hit_share */
    uint64_t context;
    unsigned intervals; /* that it was seen in */
    double exact_bytes;
    struct sample_sum sum;
    GHashTable *sites;        /* a set of struct site_tally */
    GHashTable *size_classes; /* size class -> struct size_class_tally */
    struct open_interval open[GROUPS_PER_TARGET];
};

/* The caller owns the result. */
struct account *account_new(uint32_t tid, uint32_t buffer_bytes, double trap_factor);
void account_free(struct account *account);

/* As the estimator's functions of the same names. Adding walked objects gives their tally. */
void account_add_object(struct account *account, const struct sample *sample, uint32_t stack);
const struct size_class_tally *account_add_walked(struct account *account,
                                                  const struct sample *sample, uint32_t type,
                                                  uint64_t bytes, uint64_t count);
void account_add_overflow(struct account *account, const struct sample *sample, uint32_t stack);

/* Call it before reading the tallies. */
void account_close(struct account *account);
