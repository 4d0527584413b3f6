/* Two recordings seldom do the same amount of work. This is what they are compared per, and how the
 * old one's figures are brought to the new one's load. */
#pragma once

#include "report.h"

struct basis basis_of(const struct report *old, const struct report *new);

const char *basis_name(enum basis_kind kind);

/* For each part that both have: its name -> the double by which its count has changed. The caller
 * owns the result. */
GHashTable *basis_part_scales(const struct report *old, const struct report *new,
                              enum basis_kind kind);

/* The same with the part by which each route's sampled bytes may be off. Probes slow a saturated
 * service, which then serves another mix, so the error depends on the route's share of the load. */
GHashTable *basis_route_biases(const struct basis *basis, const struct report *old,
                               const struct report *new);
