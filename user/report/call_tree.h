/* Stacks merged from their roots, as a flame graph shows them. Each node has two values, such as
 * bytes and objects, or before and after. */
#pragma once

#include "report.h"

#define TREE_VALUES 2

enum frame_kind {
    FRAME_METHOD,
    FRAME_TYPE,
    FRAME_PROCESS,
    FRAME_KIND_COUNT,
};

struct frame {
    const char *name;
    enum frame_kind kind;

    /* Only in a report with SPELLING_BY_LINE, where the name may have the line too. Else NULL. */
    const char *method;
    const struct event_location *location;

    bool is_mine;
};

/* A site's frames from the root: its process if asked for, its methods, and any type. */
struct site_path {
    size_t depth;
    struct frame frames[MAX_STACK_DEPTH + 2];
};

/* `process` may be NULL. */
void site_path_of(struct site_path *path, const struct report *report, const struct site_row *site,
                  const char *process, bool has_type);

/* Finds the next site that has some of the metric, from `*index` on, and returns its value, or 0 if
 * none is left. */
uint64_t site_path_next(struct site_path *path, const struct report *report,
                        const struct metric *metric, guint *index);

struct call_node {
    uint32_t parent, frame; /* a parent comes before its children; the root is node 0 */
    uint64_t self[TREE_VALUES];
};

struct call_tree {
    GArray *frames; /* struct frame, each once */
    GArray *nodes;  /* struct call_node */
    GHashTable *frame_numbers[FRAME_KIND_COUNT], *children;
};

/* The caller owns the result. */
struct call_tree *call_tree_new(void);
void call_tree_free(struct call_tree *tree);
DEFINE_AUTOPTR(CallTree, call_tree)

/* The stacks of a report, with the metric as their first value. Those of a diff have the old and
 * the new one. The caller owns the result. */
struct call_tree *call_tree_of(const struct report *report, const struct metric *metric);

/* The same for a diff, with its old values as they were recorded and not scaled. */
struct call_tree *call_tree_as_recorded(const struct report *diff, const struct metric *metric);

/* The index of a frame. Its name must outlive the tree, and may be from any name table. */
uint32_t call_tree_frame(struct call_tree *tree, struct frame frame);

/* Returns the node that the path ends in. */
uint32_t call_tree_add(struct call_tree *tree, const struct site_path *path, uint64_t first,
                       uint64_t second);
