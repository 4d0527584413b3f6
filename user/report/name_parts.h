/* The inside of a name table, for the files that make it up. */
#pragma once

#include "locations.h"
#include "my_code.h"
#include "rules.h"
#include "spelling.h"
#include "stack_tree.h"

/* What a table and its views share. */
struct name_parts {
    const struct view_rules *rules;
    GStringChunk *texts;
    const char *unknown;
    struct stack_tree *stacks;
    struct locations *locations;
    struct my_code *my_code; /* or NULL */
    GArray *joins;           /* struct joined_stacks */
    GArray *made;            /* struct made_frame */

    GHashTable *forms;        /* a name -> enum method_form, where the recorder has told */
    GHashTable *source_names; /* a name -> the source's spelling, where that differs */
    GHashTable *signed_names; /* a method's id and a location's -> struct signed_name */
    GByteArray *traits;       /* enum frame_trait, by stack */
    struct name_table *views[SPELLING_COUNT], *physical;
};

struct name_table {
    struct name_parts *parts;
    GPtrArray *types, *methods; /* by id */
    bool cuts, hides_inlined, hides_others;
    bool tells_overloads, tells_lines, tells_inlining;
};

struct joined_stacks {
    uint32_t first; /* one of the log's own, among the two */
    uint32_t halves[2];
};

struct made_frame {
    uint32_t caller;
    const char *name;
};

struct signed_name {
    const char *compiled; /* with its signature */
    const char *source;   /* with it only if the recording has another overload */
};

static inline const char *name_of(const struct name_table *names, const GPtrArray *by_id,
                                  uint32_t id)
{
    return id < by_id->len && by_id->pdata[id] ? by_id->pdata[id] : names->parts->unknown;
}

static inline enum method_form form_of(const struct name_parts *parts, const char *name)
{
    return GPOINTER_TO_UINT(g_hash_table_lookup(parts->forms, name));
}

static inline void *signed_name_key(struct stack_node node)
{
    return GSIZE_TO_POINTER((uint64_t)node.method << 32 | node.location);
}

/* NULL if the frame has no signature. */
static inline const struct signed_name *signed_name_of(const struct name_parts *parts,
                                                       struct stack_node node)
{
    return *locations_at(parts->locations, node.location)->signature
               ? g_hash_table_lookup(parts->signed_names, signed_name_key(node))
               : NULL;
}
