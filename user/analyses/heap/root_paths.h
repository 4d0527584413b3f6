/* Each object's path: the shortest from the first kind of root that leads to it. Objects whose
 * paths have the same root, types and fields share one step. */
#pragma once

#include "heap_graph.h"

#define NAME_OTHER_ROOT "[stack or runtime]"
#define MAX_PATH_TYPES 32
#define MAX_PATH_STEPS (MAX_PATH_TYPES + 3) /* with its root, a gap and its end */
#define PATH_GAP UINT32_MAX                 /* in the place of a type: some are left out here */
#define NO_STEP UINT32_MAX

/* A path that repeats itself, as a linked list's does, has its loop once. */
struct path_step {
    uint32_t before; /* NO_STEP for a root */
    uint32_t type, length;
    uint32_t objects; /* whose path ends here */
    const char *name; /* of the root, or of the field by which it is reached, or "" */
};

/* Appends the steps, each after the one before it, and returns the step of each object in an array
 * that the caller frees. Names are the graph's.
 *
 * It leaves the graph only the roots and references that count, and adds NAME_OTHER_ROOT for the
 * objects that none leads to. */
uint32_t *root_paths_find(struct heap_graph *graph, GArray *steps);
