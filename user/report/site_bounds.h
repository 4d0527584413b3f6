/* The intervals of types, methods and sites, from the doubts of the sites. */
#pragma once

#include "sites.h"

/* What rows by type and rows by stack may lack. */
struct remainders {
    struct remainder by_type, by_stack;
};

/* The estimated bytes whose type or stack is not known, whatever the filter keeps. */
struct remainders sites_remainders(const struct sites *sites, const struct name_table *names);

/* Of the row with that name. The remainder's own row lacks nothing. */
struct bounds bounds_named(const char *name, struct amount amount, const struct doubt *doubt,
                           const struct remainder *remainder);

void site_tables_bound(struct site_tables *tables, const struct name_table *names,
                       const struct remainders *remainders);

/* For tables whose counts are ticks of a clock. */
void site_tables_bound_ticks(struct site_tables *tables, uint64_t ticks);
