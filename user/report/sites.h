/* Amounts by process, labels, type and stack, and the rows that follow from them. Memory follows
 * the number of distinct stacks. */
#pragma once

#include "doubt.h"
#include "filter.h"
#include "rows.h"

struct site {
    struct site_key key;
    struct amount amount;
    struct doubt *doubt; /* NULL while the amount is exact */
};

#define RECENT_SITES 256

struct sites {
    struct recording *recording;
    GHashTable *set;                   /* of struct site */
    struct site *recent[RECENT_SITES]; /* an exact log has an event for each object */
};

struct type_row {
    const char *name;
    struct amount amount;
    struct bounds bounds;
};

struct method_row {
    const char *name;
    struct amount self;
    struct amount total; /* a recursive method counts once for each stack */
    struct bounds self_bounds, total_bounds;
};

struct site_row {
    uint32_t pid, stack;
    const char *type;
    struct amount amount;
    struct doubt *doubt; /* its own, which joining changes, or NULL */
    struct bounds bounds;
    const struct labels *labels; /* from site_labels_of. Joining drops them */
};

/* Each is sorted by its amounts, the most first, and then by name. Methods go by `self`. Bounds
 * come from site_bounds.h. */
struct site_tables {
    struct amount total;
    GArray *types;   /* struct type_row */
    GArray *methods; /* struct method_row */
    GArray *sites;   /* struct site_row */
    struct bounds total_bounds;
    GArray *labeled; /* the sites, told apart by their labels too. NULL if none has any */
};

/* `recording` owns the result. */
struct sites *sites_new(struct recording *recording);

static inline struct site *sites_add(struct sites *sites, struct site_key key, struct amount amount)
{
    struct site **recent = &sites->recent[site_key_hash(&key) % RECENT_SITES];

    if (!*recent || !site_keys_equal(&(*recent)->key, &key))
        *recent = site_set_get(sites->set, key, sizeof(**recent));
    amount_add(&(*recent)->amount, amount);
    return *recent;
}

/* Adds an EVENT_ALLOC, with its error. */
static inline void sites_add_allocation_at(struct sites *sites, struct site_key key,
                                           const struct event *event)
{
    struct site *site = sites_add(sites, key, amount_of(&event->alloc));

    if (!event_is_estimate(event) || !modes_sample_allocations(sites->recording->settings.modes))
        return;
    site->doubt = site->doubt ? site->doubt : ARENA_NEW(sites->recording->arena, doubt);
    doubt_add_event(site->doubt, event);
}

static inline void sites_add_allocation(struct sites *sites, const struct event *event)
{
    sites_add_allocation_at(sites, site_key_of(sites->recording, event), event);
}

/* Those that a format may show, or NULL if it has none of them. */
const struct labels *site_labels_of(const struct recording *recording, struct site_key key);

/* Adds at the event's site, if the rules keep its time. */
void sites_add_event(struct sites *sites, const struct event *event, struct amount amount);

/* A struct site_row for each site that the filter keeps, not yet joined. The caller owns them.
 * Their doubts go to `arena`, unless it is NULL. */
GArray *sites_kept(const struct sites *sites, const struct name_table *names, struct filter *filter,
                   Arena *arena);

/* Takes over the struct site_row. The tables point into `names`. */
struct site_tables *site_tables_new(Arena *arena, GArray *sites, const struct name_table *names);

/* Far quicker: a sorted struct type_row for each type, or else for each innermost method. The
 * caller owns the result. */
GArray *site_rows_rank(const GArray *sites, const struct name_table *names, bool is_by_type);

/* Adds one struct site_row to another. */
void site_row_add(void *first, const void *second);

/* As rows_join, for rows that begin with a struct site_row and have equal names. */
void site_rows_join_with(GArray *rows, const struct name_table *names,
                         void (*add)(void *sum, const void *more));

/* Joins the struct site_row that have equal names, and sorts them by their amounts. */
void site_rows_join(GArray *sites, const struct name_table *names);

/* Orders rows that begin with a struct site_row by process and names, given the name table. */
int site_rows_compare_names(const void *left, const void *right, void *names);
