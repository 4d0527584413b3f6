/* Objects and marks that come by two ways, each with its own delay, meet here and go on to the
 * windows in order of time. Each thread's objects come in order, and so do its marks. */
#pragma once

#include "mark_overhead.h"

#define MAX_WAITING_OBJECTS (4U << 20)
#define MAX_WAITING_MARKS (2U << 20)
#define MAX_WAITING_ID_BYTES (64U << 20)

struct window_merge;

/* `next` must outlive the result, which the caller owns. Unless it `orders_threads`, an object may
 * be passed on after a later mark of another thread. */
struct window_merge *window_merge_new(struct mark_overhead *next, bool orders_threads);
void window_merge_free(struct window_merge *merge);

/* Past their limits, these two pass on what has waited longest. */
void window_merge_add_object(struct window_merge *merge, const struct object *object);
void window_merge_add_mark(struct window_merge *merge, const struct mark *mark);

/* Passes on all up to `horizon_ns`, by which both ways have delivered. */
void window_merge_settle(struct window_merge *merge, uint64_t horizon_ns);

/* Whether something came after a later thing of the other way had been passed on. */
bool window_merge_was_late(const struct window_merge *merge);
