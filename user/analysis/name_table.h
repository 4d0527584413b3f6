/* What the ids in events stand for. Names are printable, and equal names are one pointer. */
#pragma once

#include <allocbpf/event.h>
#include <stddef.h>

struct name_table;

/* The caller owns the result, which owns every name that it gives out. */
struct name_table *name_table_new(void);
void name_table_free(struct name_table *names);

void name_table_consume(struct name_table *names, const struct event *event);

const char *name_table_intern(struct name_table *names, const char *text);

/* NAME_UNKNOWN for an id that has no name. */
const char *name_table_type(const struct name_table *names, uint32_t type);

/* Stores the stack's frames, innermost first, and returns how many. */
size_t name_table_frames(const struct name_table *names, uint32_t stack,
                         const char *frames[static MAX_STACK_DEPTH]);

/* Orders stacks by their frames' names, so that two ids with the same names are equal. */
int name_table_compare_stacks(const struct name_table *names, uint32_t a, uint32_t b);
