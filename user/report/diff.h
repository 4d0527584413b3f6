/* What grew and what shrank between two reports. Types and methods are matched by name. */
#pragma once

#include "report.h"

#define SIDE_DELTA SIDE_COUNT /* new less old, modulo 2^64 */

/* A type has the same in both. */
struct change_row {
    const char *name;
    struct amount self[SIDE_DELTA + 1], total[SIDE_DELTA + 1];
};

/* The usual figures of a struct diff_type's tables. */
extern const struct compared compared_types[], compared_methods[];

/* Whether both have types or methods of one kind. */
bool diff_is_possible(const struct report *old, const struct report *new);

/* `metric` and `table` are as the options have them. Both reports must outlive the result, which
 * the caller owns. */
struct report *diff_new(const struct report *old, const struct report *new,
                        const struct metric *metric, const struct table_type *table);

/* A struct change_row for each type, or else for each method, the largest change in `self` first.
 * The rows last as long as the report. */
const GArray *diff_match(struct report *report, const struct site_tables *old,
                         const struct site_tables *new, bool is_by_type);

/* Lists those of such rows that grew in `value`, and then those that shrank. */
void diff_list(struct report *report, const GArray *rows, const char *subjects, const char *unit,
               enum measure value);

/* The analyses keep their sums below 2^63. */
static inline int64_t change_of(uint64_t old, uint64_t new)
{
    return (int64_t) new - (int64_t)old;
}
