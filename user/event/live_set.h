/* Adds up the outcomes of single objects, so that a GC takes few events. */
#pragma once

#include <allocbpf/event.h>

struct live_set;

/* The caller owns the result. */
struct live_set *live_set_new(void);
void live_set_free(struct live_set *live);

/* An EVENT_OUTCOME. */
void live_set_add(struct live_set *live, const struct event *event);

/* Emits the sums as they were begun, and empties the set. */
void live_set_flush(struct live_set *live, struct event_sink sink);
