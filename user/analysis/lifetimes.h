/* What collections freed and what they left alive. Memory follows the number of distinct stacks,
 * and of types in each collection. */
#pragma once

#include "collections.h"

#define MAX_LIVE_STEPS 128

struct lifetimes;

struct lifetime_row {
    const char *name;
    struct amount freed, live, unjudged;
    uint64_t ages[AGE_CLASSES]; /* the freed objects in each class */
    double ages_ns;             /* the sum of theirs */
};

/* One type's part of what one collection freed. */
struct freed_row {
    uint32_t pid, generation;
    uint64_t start_ns; /* the collection's */
    const char *name;
    struct amount amount;
};

/* One type's live objects at the end of each step. */
struct live_series {
    const char *name;
    uint64_t most_bytes;
    uint64_t bytes[MAX_LIVE_STEPS], counts[MAX_LIVE_STEPS];
};

/* What is live is as of the end of the time that the rules keep. */
struct lifetime_tables {
    struct lifetime_row total;
    GArray *types; /* struct lifetime_row, the most live bytes first, and then the most freed */
    GArray *freed; /* struct freed_row, by their start, and then the most first */
    struct site_tables live;
    GPtrArray *series; /* struct live_series, the highest peak first */
    uint64_t step_ns;  /* the steps begin where that time does */
    size_t step_count;
};

/* `recording` must outlive the result, which the caller owns. */
struct lifetimes *lifetimes_new(const struct recording *recording);
void lifetimes_free(struct lifetimes *lifetimes);

void lifetimes_consume(struct lifetimes *lifetimes, const struct event *event);

/* For an endless recording: if it has very many, forgets what each collection freed, and returns
 * true. The sums stay. */
bool lifetimes_shed(struct lifetimes *lifetimes);

/* The tables point into `names`. The caller clears them. */
struct lifetime_tables lifetimes_tabulate(struct lifetimes *lifetimes,
                                          const struct name_table *names, struct sieve *sieve,
                                          const struct collection_tables *gc);
void lifetime_tables_clear(struct lifetime_tables *tables);

static inline uint64_t mean_age_ns(const struct lifetime_row *row)
{
    return (uint64_t)MIN(row->ages_ns / (double)MAX(row->freed.count, 1), 9e18);
}
