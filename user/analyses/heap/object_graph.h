/* A whole snapshot, by the numbers of its objects. One more node, the top, refers to the roots. */
#pragma once

#include "heap_graph.h"

#define NAME_OTHER_ROOT "[stack or runtime]"

struct object_graph {
    uint32_t count;          /* of objects, and so the number of the top */
    struct heap_node *nodes; /* and the top; all their references are in `targets` */
    uint32_t *targets;
    uint32_t references;   /* between objects */
    GPtrArray *root_names; /* for each of the top's targets */
    GStringChunk *names;

    /* Each object after the one that is before it on its path: the shortest from the first kind of
     * root that has any. */
    uint32_t *order, *parents;
};

/* Takes over `graph`. References to what is no object are dropped. Every object is alive, so those
 * that no root leads to get NAME_OTHER_ROOT. The caller clears the result. */
struct object_graph object_graph_of(struct heap_graph *graph);
void object_graph_clear(struct object_graph *graph);

static inline uint32_t first_target(const struct object_graph *graph, uint32_t node)
{
    return node ? graph->nodes[node - 1].references_end : 0;
}
