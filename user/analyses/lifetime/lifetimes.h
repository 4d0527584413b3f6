/* --lifetime: what GCs freed and what they left alive. Memory follows the number of distinct
 * stacks, and of types in each GC. */
#pragma once

#include "table.h"

/* What is live is as of the end of the time that the rules keep. */
struct lifetime_row {
    const char *name;
    struct amount freed, live, unjudged;
    uint64_t ages[AGE_CLASSES]; /* the freed objects in each class */
    double ages_ns;             /* the sum of theirs */
    uint64_t mean_age_ns;
};

/* One type's part of what one GC freed. */
struct freed_row {
    uint32_t pid, generation;
    uint64_t start_ns; /* the GC's */
    const char *name;
    struct amount amount;
};

/* The most live bytes first, and then the most freed. */
extern const struct table_type lifetime_table;

/* By their start, and then the most first. */
extern const struct table_type freed_table;
