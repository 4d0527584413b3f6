/* For those who produce events: gives out every id. Each is announced when an event first uses it,
 * so a name that no event uses never leaves the catalog. */
#pragma once

#include <allocbpf/cleanup.h>
#include <allocbpf/event.h>

/* The caller owns the result. */
struct catalog *catalog_new(struct event_sink next);
void catalog_free(struct catalog *catalog);
DEFINE_AUTOPTR(Catalog, catalog)

/* A part gives out ids of the whole, which are its own even for names that others have too. Its
 * stacks may have the whole's methods, but no id of a part may be built on elsewhere. The caller
 * retires it, and then passes on the last events that use its ids. After that, catalog_recycle ends
 * them, each with an EVENT_ID_END, and they are given out again. */
struct catalog *catalog_part_new(struct catalog *whole);
void catalog_retire(struct catalog *part);
void catalog_recycle(struct catalog *whole);

/* How many ids it has given out. */
size_t catalog_size(const struct catalog *catalog);

/* Passes each event on to `next`, after the definitions of the ids that it is the first to use. */
struct event_sink catalog_sink(struct catalog *catalog);

/* The same id for the same name. */
uint32_t catalog_intern(struct catalog *catalog, enum id_kind kind, const char *name);
uint32_t catalog_intern_as(struct catalog *catalog, enum id_kind kind, const char *name,
                           enum method_form form);

/* A new id, for something whose name will be known later, and its naming. */
uint32_t catalog_reserve(struct catalog *catalog, enum id_kind kind);
void catalog_name(struct catalog *catalog, enum id_kind kind, uint32_t id, const char *name);

/* The stack that is `caller` with `method` on top. */
uint32_t catalog_stack(struct catalog *catalog, uint32_t caller, uint32_t method);

/* The same, with the method at `location`, which may be 0. */
uint32_t catalog_stack_at(struct catalog *catalog, uint32_t caller, uint32_t method,
                          uint32_t location);

/* The same id for the same value. They ignore its `id`, and take NULL for "". Labels that have a
 * trace are too many to remember, and get another id each time. It lasts until MAX_TRACED_SETS
 * more have been made, and is then defined anew: what keeps labels for long leaves out the trace.
 */
#define MAX_TRACED_SETS 65536
uint32_t catalog_module(struct catalog *catalog, const struct event_module *module);
uint32_t catalog_location(struct catalog *catalog, const struct event_location *location);
uint32_t catalog_labels(struct catalog *catalog, const struct event_labels *labels);

/* The name of a stack's innermost frame, or NULL if it has none yet. `stack` becomes the caller's.
 */
const char *catalog_take_frame(const struct catalog *catalog, uint32_t *stack);

/* The same for stacks that are the same from their top down to their `count`th frame of the
 * program's own, and never 0. */
uint32_t catalog_hash_of_top(const struct catalog *catalog, uint32_t stack, unsigned count);
