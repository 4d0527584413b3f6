/* One object dominates another if every path from a root to that one leads through it. */
#pragma once

#include "heap_graph.h"

/* Node 0 stands for all roots, and each other is an object that comes after its dominator. */
struct dominator_tree {
    uint32_t count;
    uint32_t *parents;
    uint32_t *classes, *steps; /* each node's, as its object had them */
};

/* Every object must have a path. To save memory, it takes over `steps`, which goes by object, and
 * uses up the graph's objects and references. The graph's notes then refer to nodes. The caller
 * clears the result. */
struct dominator_tree dominator_tree_of(struct heap_graph *graph, uint32_t *steps);
void dominator_tree_clear(struct dominator_tree *tree);

/* The bytes of each node with all that it dominates, in an array that the caller frees. */
uint64_t *dominator_tree_bytes(const struct dominator_tree *tree, const GArray *classes);

/* Adds to `retained` the bytes of each group's nodes and of all that any one of them dominates.
 * `groups` goes by class. */
void dominator_tree_add_retained(const struct dominator_tree *tree, const uint64_t *bytes,
                                 const uint32_t *groups, uint64_t *retained, uint32_t group_count);
