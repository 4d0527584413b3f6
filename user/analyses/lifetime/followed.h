/* Holds the objects that were followed against all that was allocated: what is left over, and how
 * sure the live figures are. */
#pragma once

#include "report.h"

struct followed_site {
    struct site_row site; /* what is live, with the doubt of what was allocated */
    struct amount followed, allocated;
    double live_squares; /* the sum of each live sample's bytes, squared */
};

/* `followed` holds struct followed_site, of the objects that had an outcome. Completes the struct
 * lifetime_row in `types`, whose `indexes` are as for row_named, and returns the live sites. */
const struct site_tables *followed_tabulate(struct report *report, GArray *followed,
                                            const struct sites *allocated, GArray *types,
                                            GHashTable *indexes);
