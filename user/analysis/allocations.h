/* Allocations by type, by method and by stack. Memory follows the number of distinct stacks. */
#pragma once

#include "name_table.h"

#include <glib.h>

struct allocations;

struct amount {
    uint64_t bytes, count, samples;
};

struct type_row {
    const char *name;
    struct amount amount;
};

struct method_row {
    const char *name;
    struct amount self;
    struct amount total; /* a recursive method counts once for each stack */
};

struct site_row {
    uint32_t pid, stack;
    const char *type;
    struct amount amount;
};

/* Each table is sorted by bytes, the most first, and then by name. Methods go by `self`. */
struct allocation_tables {
    struct amount total;
    struct amount estimated; /* the part of the total whose objects were not all seen */
    GArray *types;           /* struct type_row */
    GArray *methods;         /* struct method_row */
    GArray *sites;           /* struct site_row */
    GHashTable *processes;   /* PID -> struct amount */
};

/* The caller owns the result. */
struct allocations *allocations_new(void);
void allocations_free(struct allocations *allocations);

void allocations_consume(struct allocations *allocations, const struct event *event);

/* The tables point into `names`. The caller clears them. */
struct allocation_tables allocations_tabulate(const struct allocations *allocations,
                                              const struct name_table *names);
void allocation_tables_clear(struct allocation_tables *tables);

/* A copy of the methods, sorted by `total`, which the caller owns. */
GArray *allocation_tables_inclusive(const struct allocation_tables *tables);

struct amount allocation_tables_of_process(const struct allocation_tables *tables, uint32_t pid);
