/* What grew and what shrank between two reports, and the verdict. Rows are matched by name. */
#pragma once

#include "changes.h"

/* Whether both have types or methods of one kind, or else the same modes and some sum. */
bool diff_is_possible(const struct report *old, const struct report *new);

/* `metric` and `table` are as the options have them. Both reports must outlive the result, which
 * the caller owns. */
struct report *diff_new(const struct report *old, const struct report *new,
                        const struct metric *metric, const struct table_type *table);

/* By which the old figures of that type are multiplied. */
static inline double diff_scale(const struct report *diff, const struct diff_type *type)
{
    return type->scaling == SCALING_NONE ? 1 : diff->basis.scale;
}
