/* Amounts by process, type and stack, and the tables that follow from them. They are objects,
 * throws, which have no bytes, CPU samples, which have no type either, or compilations, whose
 * bytes are nanoseconds. Memory follows the number of distinct stacks. */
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

/* A set of structures that each begin with their key. The caller owns it. */
GHashTable *site_set_new(void);

/* Adds one of `size` bytes if there is none, with zeros after its key. */
void *site_set_get(GHashTable *set, struct site_key key, size_t size);

struct amount {
    uint64_t bytes, count, samples;
};

void amount_add(struct amount *sum, struct amount more);

static inline struct amount amount_of(const struct event_alloc *objects)
{
    return (struct amount){objects->bytes, objects->count, objects->samples};
}

/* The most bytes first, or without any the highest count. */
int amounts_compare(struct amount a, struct amount b);

/* The index of the row for `name` in `table`, whose rows begin with their name. Adds it if it is
 * not in `indexes`, which goes by the name's address. */
guint named_row(GArray *table, GHashTable *indexes, const char *name);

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

/* A part of a row in some other table. */
struct row_site {
    guint row;
    struct site_row site;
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

/* Joins the struct site_row that have equal names, and sorts them by their amounts. */
void site_rows_join(GArray *table, const struct name_table *names);

/* Orders struct site_row by its amount, the most first. */
int site_rows_compare_amounts(const void *left, const void *right);

/* Orders struct site_row by process and names, given the name table. */
int site_rows_compare_names(const void *left, const void *right, void *names);

/* A copy of the methods, sorted by `total`, which the caller owns. */
GArray *site_tables_inclusive(const struct site_tables *tables);

struct amount site_tables_of_process(const struct site_tables *tables, uint32_t pid);
