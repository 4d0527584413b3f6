/* One thread's samples in one round of the estimator. */
#pragma once

#include "estimator.h"
#include "scale.h"

/* The triggers of one type at one stack. */
struct site_tally {
    uint32_t type, stack;
    uint64_t samples, time_ns;
    double exact_bytes, exact_count; /* of objects that are all seen */
    struct tally bytes, count;
    struct tally byte_claim, count_claim; /* on the type's walked objects */
};

/* The walked objects of one type. */
struct type_tally {
    uint32_t type;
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
    uint64_t context;
    unsigned slots; /* that it was seen in */
    double exact_bytes;
    struct sample_sum sum;
    GHashTable *sites; /* a set of struct site_tally */
    GHashTable *types; /* type -> struct type_tally */
    struct open_slot open[LANES_PER_TARGET];
};

/* The caller owns the result. */
struct account *account_new(uint32_t tid, uint32_t buffer_bytes);
void account_free(struct account *account);

/* As the estimator's functions of the same names. */
void account_add_object(struct account *account, const struct sample *sample, uint32_t stack);
void account_add_walked(struct account *account, const struct sample *sample, uint32_t type,
                        uint64_t bytes, uint64_t count);
void account_add_unsent(struct account *account, const struct sample *sample, uint32_t stack);

/* Call it before reading the tallies. */
void account_close(struct account *account);

/* Makes the site if it is new. */
struct site_tally *account_site(struct account *account, uint32_t type, uint32_t stack);
