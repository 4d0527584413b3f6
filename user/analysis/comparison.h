/* What grew and what shrank between two reports. Types and methods are matched by name. */
#pragma once

#include "report.h"

typedef struct comparison Comparison;

enum side {
    SIDE_OLD,
    SIDE_NEW,
    SIDE_COUNT,
};

/* A type has the same in both. */
struct change_row {
    const char *name;
    struct amount self[SIDE_COUNT], total[SIDE_COUNT];
};

struct comparison {
    const struct report *reports[SIDE_COUNT];
    bool has_alloc, has_cpu; /* whether both recorded it */
    GPtrArray *warnings;
};

/* Both must outlive the result, which the caller owns. */
struct comparison *comparison_new(const struct report *old, const struct report *new);
void comparison_free(struct comparison *comparison);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Comparison, comparison_free)

/* A struct change_row for each type, or else for each method, the largest change in `self` first.
 * The caller owns the result. */
GArray *comparison_match(const struct site_tables *old, const struct site_tables *new,
                         bool is_by_type);

/* The analyses keep their sums below 2^63. */
static inline int64_t change_of(uint64_t old, uint64_t new)
{
    return (int64_t) new - (int64_t)old;
}
