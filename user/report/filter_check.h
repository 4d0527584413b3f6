/* Whether each pattern of the filters has found anything. Ask once all the tables are made. */
#pragma once

#include "filter.h"
#include "loaded.h"

struct filter_check {
    const struct recording *recording;
    struct filter *filter;
    const struct loaded *loaded;
};

/* Adds texts that the array frees: for each pattern that matches nothing, or only a cut name. */
void filter_check_warn(struct filter_check check, GPtrArray *warnings);

/* The same for each that keeps a limit from being checked. `could_break` says whether other
 * patterns for types and methods would have kept any allocation to judge. */
void filter_check_doubt(struct filter_check check, bool could_break, GPtrArray *doubts);
