/* Amounts by process, type and stack, and the tables that follow from them. They are allocations,
 * or CPU samples, which have a count and no type. Memory follows the number of distinct stacks. */
#pragma once

#include "name_table.h"

#include <glib.h>

#define NO_TYPE 0

struct sites;

struct site_key {
    uint32_t pid, tid, type, stack;
};

guint site_key_hash(const struct site_key *key);

static inline bool site_keys_equal(const struct site_key *a, const struct site_key *b)
{
    return !memcmp(a, b, sizeof(*a));
}

struct amount {
    uint64_t bytes, count, samples;
};

void amount_add(struct amount *sum, struct amount more);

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

/* Each table is sorted by bytes, or without any by count, the most first, and then by name. Methods
 * go by `self`. */
struct site_tables {
    struct amount total;
    struct amount estimated; /* the part of the total whose objects were not all seen */
    GArray *types;           /* struct type_row */
    GArray *methods;         /* struct method_row */
    GArray *sites;           /* struct site_row */
    GHashTable *processes;   /* PID -> struct amount */
};

/* The caller owns the result. */
struct sites *sites_new(void);
void sites_free(struct sites *sites);

void sites_add(struct sites *sites, struct site_key key, struct amount amount);

/* Picks the sites for a table. It is asked once about each. */
struct site_filter {
    bool (*keeps)(void *context, struct site_key key, struct amount amount);
    void *context;
};

/* The tables point into `names`. The caller clears them. */
struct site_tables sites_tabulate(const struct sites *sites, const struct name_table *names,
                                  struct site_filter filter);
void site_tables_clear(struct site_tables *tables);

/* Far quicker: a sorted struct type_row for each type, or else for each innermost method. The
 * caller owns the result. */
GArray *sites_rank(const struct sites *sites, const struct name_table *names,
                   struct site_filter filter, bool is_by_type);

/* Orders struct site_row by its amount, the most first. */
int site_rows_compare_amounts(const void *left, const void *right);

/* Orders struct site_row by process and names, given the name table. */
int site_rows_compare_names(const void *left, const void *right, void *names);

/* A copy of the methods, sorted by `total`, which the caller owns. */
GArray *site_tables_inclusive(const struct site_tables *tables);

struct amount site_tables_of_process(const struct site_tables *tables, uint32_t pid);
