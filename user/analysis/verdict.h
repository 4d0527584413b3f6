/* Whether a recording keeps to its limits. It never passes on nothing. */
#pragma once

#include "filter_check.h"
#include "profile.h"

enum limit_status {
    LIMITS_NONE, /* none was set */
    LIMITS_PASSED,
    LIMITS_BROKEN,
    LIMITS_UNCHECKED,
};

struct verdict {
    enum limit_status status;
    GPtrArray *doubts; /* why it could not pass, whatever was allocated */
};

/* The caller frees `doubts`. */
struct verdict verdict_of(struct filter_check filters, const struct tally_tables *tally);
