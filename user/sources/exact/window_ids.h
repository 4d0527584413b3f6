/* How many windows have had each id. Without that, a budget could not tell an id that allocates
 * nothing from one that never ran. */
#pragma once

#include <allocbpf/event.h>

struct window_ids;

/* The caller owns the result. */
struct window_ids *window_ids_new(uint32_t pid, struct event_sink sink);
void window_ids_free(struct window_ids *ids);

void window_ids_add(struct window_ids *ids, const char *id);

/* Emits an EVENT_WINDOW_ID for each that has had more, now and then. */
void window_ids_flush(struct window_ids *ids, bool is_last);
