/* A snapshot's objects, references and roots. It takes 8 bytes for an object and 6 for a reference,
 * since it and the work on it must fit into little more than the heap's own size. */
#pragma once

#include <allocbpf/cleanup.h>
#include <allocbpf/event.h>

#define NO_OBJECT UINT32_MAX

/* The objects of one type and one size. */
struct size_class {
    uint32_t type;
    uint64_t bytes, count;
};

struct graph_root {
    uint64_t object;
    enum root_kind kind;
    const char *name;
};

struct graph_note {
    uint32_t object, count;
    uint64_t bytes : 56, cause : 8;
};

struct heap_graph {
    GArray *classes; /* struct size_class */
    /* These are uint32_t, by object: its class, and where its references end. */
    GArray *object_classes, *ends;
    GArray *targets, *fields; /* uint32_t and uint16_t, by reference */
    GArray *roots, *notes;
    GArray *texts; /* struct event_note, of those that have one */
    GPtrArray *field_names;
    GStringChunk *names;
    bool is_partial;
    bool is_too_big; /* for its room. It has only its classes then */

    /* The rest is for adding. */
    uint64_t room_bytes;
    GHashTable *class_numbers;
    GArray *addresses, *far_targets; /* uint64_t; NULL while addresses are snapshot_address's */
};

/* `room_bytes` is as in struct event_snapshot. The caller owns the result. */
struct heap_graph *heap_graph_new(uint64_t room_bytes);
void heap_graph_free(struct heap_graph *graph);
DEFINE_AUTOPTR(HeapGraph, heap_graph)

/* Takes a snapshot's fields, objects, roots and notes. What is past a limit is left out, and makes
 * the graph partial. */
void heap_graph_add(struct heap_graph *graph, const struct event *event);

/* After the last: from now on all refer to objects by their numbers, and nothing to what is none.
 */
void heap_graph_resolve(struct heap_graph *graph);

/* Its classes, objects, references and roots. The caller owns the result. */
struct heap_graph *heap_graph_copy(const struct heap_graph *graph);

static inline uint32_t *numbers_in(const GArray *array)
{
    return (void *)array->data;
}

/* Where its references begin, or with the number of objects where all end. */
static inline uint32_t first_reference(const struct heap_graph *graph, uint32_t object)
{
    return object ? numbers_in(graph->ends)[object - 1] : 0;
}

static inline const struct size_class *class_of(const struct heap_graph *graph, uint32_t object)
{
    return &g_array_index(graph->classes, struct size_class,
                          numbers_in(graph->object_classes)[object]);
}
