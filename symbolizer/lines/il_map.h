/* What a runtime knows of where its native code came from in the IL. */
#pragma once

#include "code_range.h"

#include <stdbool.h>

#define NO_IL UINT32_MAX
#define MAX_MAP_BYTES (1U << 20)

/* A map gives a statement or so, and not an instruction. All zeros if it is not known. */
struct il_span {
    uint32_t start, end;
    uint32_t statement_end; /* a branch within a statement ends a span, but not this */
};

static inline struct il_span il_span_of_statement(struct il_span span)
{
    return (struct il_span){span.start, span.statement_end, span.statement_end};
}

/* CoreCLR may count an object's allocation to the instruction after its `newobj`. */
static inline bool il_span_follows(struct il_span span, uint32_t new_object_offset)
{
    return new_object_offset + 5 == span.start;
}

static inline bool il_span_has(struct il_span span, uint32_t offset)
{
    return offset >= span.start && offset < span.end;
}

struct il_row {
    uint32_t native, il;  /* the latter is NO_IL in a prologue and the like */
    uint32_t node;        /* in an inline tree, or else 0 */
    bool is_in_statement; /* the IL's stack is not empty there */
};

/* The row that holds an offset in native code, and its span: up to the next greater IL offset in
 * any row of its node. The struct il_row may be in any order. `node` may be NULL. */
struct il_span il_span_at(const GArray *rows, uint64_t native, uint32_t *node);

/* The IL behind one address. */
struct il_code {
    uint64_t image;        /* where its assembly is loaded, or else: */
    const char *file_name; /* of that assembly. Neither is set if the code has no IL */
    uint32_t token;
    uint32_t native_offset;
    struct il_span span;
    struct code_range tree; /* where the runtime keeps its inline tree, if it does */
};

/* The methods that a JIT has put into one body of code. The first is the body's own. */
struct inline_node {
    uint64_t handle;      /* the runtime's, of its method */
    uint32_t parent;      /* an earlier node, or NO_IL if it is cut off from the root */
    uint32_t call_offset; /* in its parent's IL, or NO_IL */
};

struct inline_tree {
    GArray *nodes; /* struct inline_node */
    GArray *rows;  /* struct il_row */
};
