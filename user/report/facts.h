/* Amounts by site, thread, route, window and step of time, from which the page adds up any
 * selection. They are kept only for it. Steps grow longer with the recording, and when there are
 * too many cells. See docs/internals/page.md. */
#pragma once

#include "amount.h"
#include "site_key.h"

#define MAX_FACT_STEPS 1024

/* The first are those of enum measure. */
enum fact_value {
    FACT_BYTES,
    FACT_COUNT,
    FACT_SAMPLES,
    FACT_NS,
    FACT_CPU_NS,
    FACT_LONGEST, /* of two, the larger stays */
    FACT_CARRIED, /* the count of what began before its step, and goes on in it */

    /* As in struct doubt. */
    FACT_ESTIMATED_BYTES,
    FACT_ESTIMATED_SAMPLES,
    FACT_GUESSED_BYTES,
    FACT_VARIANCE,
    FACT_DEVIATIONS, /* of the bytes */
    FACT_COUNT_DEVIATIONS = FACT_DEVIATIONS + REPLICATES,

    FACT_VALUES = FACT_COUNT_DEVIATIONS + REPLICATES,
};

/* A value may be negative, where the facts are changes of a level. */
struct fact {
    double values[FACT_VALUES];
};

#define FACT_BIT(value) (UINT64_C(1) << (value))

struct fact_site {
    struct site_key key;
    uint64_t values; /* a bit for each enum fact_value that its cells have room for */
    uint32_t count;  /* of its cells, which are in the order of their steps */
    double *cells;   /* each is its step, and then those values */
};

struct fact_steps {
    uint64_t step_ns;
    uint32_t count;
    /* For each step, when the last round of estimates in it ended, or 0. */
    uint64_t round_ends_ns[MAX_FACT_STEPS];
};

/* Gives `recording` its store of facts, which keeps none until `keeps_facts` is set. */
void fact_store_init(struct recording *recording);
void fact_store_consume(const struct recording *recording, const struct event *event);

/* Makes the steps reach the end of the recording. */
void fact_store_end(const struct recording *recording);

/* They begin where the time that the rules keep does. */
const struct fact_steps *fact_store_steps(const struct recording *recording);

/* `recording` owns the result. */
struct facts *facts_new(const struct recording *recording);

/* With the event's thread, route and window, whichever labels the rules ask about. */
struct site_key fact_key_of(const struct recording *recording, const struct event *event,
                            uint64_t detail);

struct fact fact_of(struct amount amount);

/* A time outside of what the rules keep counts as the nearest inside. */
void facts_put(struct facts *facts, struct site_key key, uint64_t time_ns, const struct fact *fact);

/* Spreads its times over that stretch, at the start of which its count falls. */
void facts_spread(struct facts *facts, struct site_key key, uint64_t time_ns, uint64_t length_ns,
                  struct fact fact);

/* At the event's site and time, if facts are kept and the rules keep that time. */
void facts_add(struct facts *facts, const struct event *event, uint64_t detail,
               struct amount amount);

/* Adds an EVENT_ALLOC with its error, if facts are kept. */
void facts_add_allocation(struct facts *facts, const struct event *event);

/* Takes back all that the process has so far. */
void facts_cancel(struct facts *facts, uint32_t pid, uint64_t time_ns);

/* Each struct fact_site, in an order that is the same for the same log. The caller owns the
 * array. */
GPtrArray *facts_sites(const struct facts *facts);

/* One with a single cell, for an amount that has no time. The arena owns it. */
const struct fact_site *fact_site_of(Arena *arena, uint32_t pid, struct amount amount);

/* Returns the cell's step. */
uint32_t fact_site_cell(const struct fact_site *site, uint32_t index, struct fact *fact);
