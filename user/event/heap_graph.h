/* A snapshot's objects, references and roots as they come, by their addresses. */
#pragma once

#include <allocbpf/event.h>
#include <glib.h>

#define MAX_SNAPSHOT_OBJECTS 200000000
#define MAX_SNAPSHOT_REFERENCES 500000000
#define MAX_SNAPSHOT_ROOTS 20000000
#define NO_OBJECT UINT32_MAX

struct heap_node {
    uint64_t bytes;
    uint32_t type;
    uint32_t references_end; /* its own begin where those of the node before end */
};

struct heap_graph {
    GArray *nodes;      /* struct heap_node */
    GArray *addresses;  /* uint64_t, of each node */
    GArray *references; /* uint64_t */
    GArray *roots;      /* struct event_root */
    GStringChunk *names;
    bool is_partial;

    /* From an address to its node. */
    bool is_numbered; /* as by heap_graph_number, so that it needs no table */
    uint32_t *slots, indexed;
    unsigned slot_bits;
    uint64_t multiplier;
};

/* The caller owns the result. */
struct heap_graph *heap_graph_new(void);
void heap_graph_free(struct heap_graph *graph);

/* An object's references may be added before or after it, in the order of the objects. What is past
 * a limit is left out, and makes the graph partial. */
void heap_graph_add_object(struct heap_graph *graph, uint64_t address, uint32_t type,
                           uint64_t bytes, uint64_t references);
void heap_graph_add_references(struct heap_graph *graph, const uint64_t *addresses, size_t count);
void heap_graph_add_root(struct heap_graph *graph, const struct event_root *root);

/* An EVENT_SNAPSHOT_OBJECT. */
void heap_graph_add_event(struct heap_graph *graph, const struct event_object *object);

/* Drops all but the first so many objects and roots, and makes the graph partial. */
void heap_graph_cut(struct heap_graph *graph, uint32_t objects, uint32_t roots);

/* Once all is added: readies up to `count` more objects to be found. Returns whether all are. */
bool heap_graph_index(struct heap_graph *graph, uint32_t count);

/* NO_OBJECT if none begins there. */
uint32_t heap_graph_find(const struct heap_graph *graph, uint64_t address);

/* Where the references of that node begin, or with the number of nodes where all end. */
static inline uint32_t heap_graph_first_reference(const struct heap_graph *graph, uint32_t node)
{
    uint32_t end =
        node ? g_array_index(graph->nodes, struct heap_node, node - 1).references_end : 0;

    return MIN(end, graph->references->len);
}

/* The made-up address of a node. */
static inline uint64_t heap_graph_number(uint32_t node)
{
    return ((uint64_t)node + 1) * 8;
}
