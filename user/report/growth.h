/* A diff's verdict as a whole, and --fail-on-growth. */
#pragma once

#include "changes.h"

/* `total` is of the diff's metric, which the old log may lack. `parts` has a struct table for its
 * routes and its window ids, whose rows get their status. */
void growth_judge(struct report *diff, struct change total, bool is_in_both, const GArray *parts);
