/* One object dominates another if every path from a root to that one leads through it. */
#pragma once

#include "object_graph.h"

/* Adds to `retained`, which goes by type, the bytes of each type's objects and of all that any one
 * of them dominates. */
void dominators_add_retained(const struct object_graph *graph, uint64_t *retained,
                             uint32_t type_count);
