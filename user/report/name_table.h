/* What the ids in events stand for. Names are printable, and equal names are one pointer.
 *
 * The table itself has the runtime's spelling, and stacks that begin where their work was resumed.
 * Filters and limits go by that. A report is made from a view of it: the same ids in some spelling,
 * without the frames that the rules hide. */
#pragma once

#include "locations.h"
#include "rules.h"
#include "spelling.h"

#include <stddef.h>

struct name_table;

/* It owns every name that it gives out. `rules` must outlive the arena. */
struct name_table *name_table_new(Arena *arena, const struct view_rules *rules);

void name_table_consume(struct name_table *names, const struct event *event);

const char *name_table_intern(struct name_table *names, const char *text);

/* Brings its views up to date with all that it has consumed. `has_native_process` says that one has
 * no runtime, so that native code may be the user's. */
void name_table_bind(struct name_table *names, bool has_native_process);

/* It is a part of `names`. */
const struct name_table *name_table_view(const struct name_table *names, enum spelling spelling);

/* The view with every recorded frame, in the runtime's spelling: also the thread pool's, and those
 * of whoever completed a task. */
const struct name_table *name_table_physical(const struct name_table *names);

bool name_table_is_by_line(const struct name_table *names);

/* The source's spelling of one of its names, as of the last binding. */
const char *name_table_in_source(const struct name_table *names, const char *name);

/* Whether that type is known to be the state machine of an async method. */
bool name_table_is_async(struct name_table *names, const char *type);

/* NAME_UNKNOWN for an id that has no name. */
const char *name_table_type(const struct name_table *names, uint32_t type);

const struct locations *name_table_locations(const struct name_table *names);

/* Whether that pattern of --my-code is for any method or module. */
bool name_table_has_my_code(const struct name_table *names, guint pattern);

/* The rest is in stack_view.c. */

const char *name_table_innermost(const struct name_table *names, uint32_t stack);

/* Whether the view leaves out the stack's innermost frame. */
bool name_table_hides(const struct name_table *names, uint32_t stack);

/* Stores the stack's frames, innermost first, and returns how many. */
size_t name_table_frames(const struct name_table *names, uint32_t stack,
                         const char *frames[static MAX_STACK_DEPTH]);

/* The same for those frames that have a signature, with it. */
size_t name_table_signed_frames(const struct name_table *names, uint32_t stack,
                                const char *frames[static MAX_STACK_DEPTH]);

struct located_frame {
    const char *name;
    const struct event_location *location; /* as locations_at gives it */
    bool is_mine;
};

/* The same with their locations. Of joined stacks, it gives any one. */
size_t name_table_located(const struct name_table *names, uint32_t stack,
                          struct located_frame frames[static MAX_STACK_DEPTH]);

/* The frame that a stack's cost is charged to: the user's innermost, or else the innermost managed
 * one, or else the innermost. Unless `callee` is NULL, it gets the name of the frame that this one
 * calls, or NULL. */
struct located_frame name_table_charged(const struct name_table *names, uint32_t stack,
                                        const char **callee);

/* Orders stacks by their frames' names, so that two ids with the same names are equal. With
 * SPELLING_BY_LINE their lines count too. */
int name_table_compare_stacks(const struct name_table *names, uint32_t a, uint32_t b);

/* An id for two stacks that are equal in this view, which keeps the lines of both. It is for the
 * functions here, and means nothing to a filter. */
uint32_t name_table_join(const struct name_table *names, uint32_t a, uint32_t b);

/* The uint32_t ids that were joined into `stack`, or that alone. The caller owns the result. */
GArray *name_table_unjoin(const struct name_table *names, uint32_t stack);

/* A stack that no log has, of frames that are no methods. Every view shows it whole. `caller` is
 * such a stack or STACK_EMPTY, and `name` must be interned. */
uint32_t name_table_make_stack(const struct name_table *names, uint32_t caller, const char *name);
