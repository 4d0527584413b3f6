/* What is kept of a snapshot's graph. Its size follows the types and paths, and not the objects. */
#pragma once

#include "amount.h"
#include "root_paths.h"

#define PATHS_OF_A_TYPE 3

struct type_sums {
    uint32_t type;
    struct amount amount;
    uint64_t retained_bytes, pinned;
    uint32_t paths[PATHS_OF_A_TYPE]; /* the commonest steps first, and then NO_STEP */
};

/* The objects that have one path, and whose dominators are all in one holding. */
struct holding {
    uint32_t parent; /* it comes earlier. Holding 0 is the whole heap, and has no step */
    uint32_t step, objects;
    bool is_shared; /* the way from their dominators leads through others */
    uint64_t own_bytes;
    uint64_t bytes; /* with its children's, of which the smallest are not kept */
};

/* The objects that have one cause and one path, or with NO_STEP all the others with that cause. */
struct finding {
    enum heap_cause cause;
    uint32_t step;
    uint64_t objects, count;
    uint64_t bytes;   /* as in their notes, or else what they retain */
    const char *text; /* as in a note */
};

struct heap_summary {
    GArray *steps, *types, *holdings, *findings;
    GStringChunk *names;
    uint64_t references, roots;
    struct heap_graph *graph; /* with the roots that count, if it was asked for */
};

/* Takes over `graph`. The caller owns the result. */
struct heap_summary *heap_summary_of(struct heap_graph *graph, bool keeps_graph);
void heap_summary_free(struct heap_summary *summary);
DEFINE_AUTOPTR(HeapSummary, heap_summary)

static inline const struct path_step *summary_step(const struct heap_summary *summary,
                                                   uint32_t step)
{
    return &g_array_index(summary->steps, struct path_step, step);
}

static inline struct holding *summary_holding(const struct heap_summary *summary, uint32_t holding)
{
    return &g_array_index(summary->holdings, struct holding, holding);
}
