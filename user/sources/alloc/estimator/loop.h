/* A regular loop, found in a burst: a run of consecutive allocations, each with its stack. In such
 * a loop the same sites overflow the buffer again and again, so a sample at one stands for them
 * all. */
#pragma once

#include "sample.h"

#include <glib.h>
#include <stdbool.h>

struct loop_site {
    struct sample sample;
    double share;    /* of the loop's bytes */
    bool is_varying; /* in size, or in whether a burst sees it. Then its own samples know more */
};

/* A sample with the type 0 is an attempt that made no object. Returns a struct loop_site for each
 * type and stack of the loop that the burst begins with, or NULL if it begins with none. The caller
 * owns the result. */
GArray *loop_find(const struct sample *burst, size_t count);

/* NULL if it has no such site. */
struct loop_site *loop_site_of(const GArray *loop, uint32_t type, uint32_t stack);
