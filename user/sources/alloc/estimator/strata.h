/* Splits walked objects among the sites that were sampled from them.
 *
 * A stratum is the walked objects that share one set of samples: one thread's objects of one size
 * class, if they are enough to be sure of samples; else that class on all threads; else its type.
 * A stratum without any sample waits for one, and then is the remainder. */
#pragma once

#include "tally.h"

struct strata;

/* Its stack is WALKED if it has none. */
typedef void site_taker(void *context, const struct tally *site, bool is_stack_guessed);

/* The caller owns the result. */
struct strata *strata_new(uint32_t buffer_bytes);
void strata_free(struct strata *strata);

/* Walked objects, or a site. */
void strata_add(struct strata *strata, const struct tally *tally, const struct uncertain *weight);

/* An object of a burst. In this epoch and the next, it claims a stratum that lacks samples. */
void strata_add_sighting(struct strata *strata, struct tally_key key, uint64_t size_bytes,
                         uint64_t time_ns);

/* Ends an epoch. After the last, nothing waits. */
void strata_split(struct strata *strata, bool is_last, site_taker *take, void *context);
