/* For those who produce calls: keeps each thread's open ones, and makes balanced events with stacks
 * of entries and exits, some of which may be missing. */
#pragma once

#include "catalog.h"

struct shadow_stack;

/* `catalog` must outlive the result, which the caller owns. */
struct shadow_stack *shadow_stack_new(struct catalog *catalog, struct event_sink sink);
void shadow_stack_free(struct shadow_stack *shadow);

/* `event` is an EVENT_CALL without its stacks. An entry ends the open calls that are not above
 * `sp`, unless that is 0. An exit ends all up to its method's, and is dropped if there is none. */
void shadow_stack_step(struct shadow_stack *shadow, const struct event *event, uint32_t method,
                       uint64_t sp);

/* Ends all of the event's thread's. */
void shadow_stack_end_thread(struct shadow_stack *shadow, const struct event *event);

uint32_t shadow_stack_stack(struct shadow_stack *shadow, uint64_t thread);
