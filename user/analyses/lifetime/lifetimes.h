/* --lifetime: what GCs freed and what they left alive. Memory follows the number of distinct
 * stacks, and of types in each GC. */
#pragma once

#include "lifetime_row.h"
#include "table.h"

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
