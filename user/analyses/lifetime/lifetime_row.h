/* What became of one type's objects. */
#pragma once

#include "doubt.h"

/* What is live is as of the end of the time that the rules keep. */
struct lifetime_row {
    const char *name;
    struct amount freed, live, unjudged, unfollowed;
    struct bounds live_bounds;
    uint64_t ages[AGE_CLASSES]; /* the freed objects in each class */
    double ages_ns;             /* the sum of theirs */
    uint64_t mean_age_ns;
};
