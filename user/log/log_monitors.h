/* Pairs the records of a monitor's contention and of its end. In Mono's own logs a monitor is its
 * object's address, which is followed as it moves. */
#pragma once

#include <allocbpf/event.h>

struct log_monitors;

/* The caller owns the result. */
struct log_monitors *log_monitors_new(void);
void log_monitors_free(struct log_monitors *monitors);

/* The lock of that object, and its type as it was first known. `type` may be 0. */
struct event_wait log_monitors_find(struct log_monitors *monitors, uint64_t address, uint32_t type);
void log_monitors_move(struct log_monitors *monitors, uint64_t from, uint64_t to);

/* An EVENT_WAIT that has no length yet. */
void log_monitors_begin(struct log_monitors *monitors, const struct event *wait);

/* Completes `end`, which has a thread and a time, as its wait. Returns false if it has none. */
bool log_monitors_end(struct log_monitors *monitors, struct event *end);
