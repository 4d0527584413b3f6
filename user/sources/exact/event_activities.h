/* Has .NET give each start event an activity that flows with its work, and tells BPF how to read
 * that. See docs/internals/windows.md. */
#pragma once

#include "exact_context.h"

struct event_activities;

/* Before the program's own events are turned on. `exact` must outlive the result, which the caller
 * owns. Returns NULL and sets `error` on failure. */
struct event_activities *event_activities_new(const struct exact_context *exact, GError **error);
void event_activities_free(struct event_activities *self);

void event_activities_tick(struct event_activities *self);
void event_activities_take_first(struct event_activities *self,
                                 const struct first_activity_record *record);

/* Lets go of any thread that waits. */
void event_activities_disarm(struct event_activities *self);

/* Whether BPF has seen all the objects of an activity that started then. */
bool event_activities_were_read(const struct event_activities *self, uint64_t time_ns);
