/* What the ids in events stand for. Names are printable, and equal names are one pointer. */
#pragma once

#include "arena.h"

#include <allocbpf/event.h>
#include <stddef.h>

struct name_table;

enum spelling {
    SPELLING_COMPILED, /* as the runtime has it, for scripts and other tools */
    SPELLING_SOURCE,   /* for people: see source_names.h */
    SPELLING_COUNT,
};

/* It owns every name that it gives out. */
struct name_table *name_table_new(Arena *arena);

void name_table_consume(struct name_table *names, const struct event *event);

const char *name_table_intern(struct name_table *names, const char *text);

/* The same ids in that spelling, as they are known now. It is a part of `names`. */
const struct name_table *name_table_spelled(struct name_table *names, enum spelling spelling);

/* The source's spelling of one of its names, as of the last such call. */
const char *name_table_in_source(const struct name_table *names, const char *name);

/* NAME_UNKNOWN for an id that has no name. */
const char *name_table_type(const struct name_table *names, uint32_t type);

const char *name_table_innermost(const struct name_table *names, uint32_t stack);

/* Stores the stack's frames, innermost first, and returns how many. */
size_t name_table_frames(const struct name_table *names, uint32_t stack,
                         const char *frames[static MAX_STACK_DEPTH]);

/* Orders stacks by their frames' names, so that two ids with the same names are equal. */
int name_table_compare_stacks(const struct name_table *names, uint32_t a, uint32_t b);
