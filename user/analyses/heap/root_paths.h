/* The commonest chain of types from a root to each type's objects. */
#pragma once

#include "object_graph.h"

#define MAX_PATH_TYPES 32
#define PATH_GAP UINT32_MAX /* in the place of a type: some are left out here */

/* A chain that repeats itself, as a linked list does, has its loop once. */
struct root_path {
    const char *root; /* one of the graph's names; NULL for a type without objects */
    uint64_t objects; /* that have this path */
    uint32_t length, types[MAX_PATH_TYPES + 2]; /* from the root's object to the type itself */
};

/* A path for each type, in an array that the caller frees. */
struct root_path *root_paths_of(const struct object_graph *graph, uint32_t type_count);
