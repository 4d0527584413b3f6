/* Where JIT code allocates by itself, a watchpoint on each thread's pointer into its buffer sees
 * those objects. */
#pragma once

#include "exact_context.h"

struct thread_watchpoints;

/* Watches every thread, and those that start later. `exact` must outlive the result, which the
 * caller owns. Returns NULL and sets `error` on failure. */
struct thread_watchpoints *thread_watchpoints_new(const struct exact_context *exact,
                                                  GError **error);
void thread_watchpoints_free(struct thread_watchpoints *self);

void thread_watchpoints_add(struct thread_watchpoints *self, const struct thread_record *record);

/* Fills in the type and size of an object at a site that BPF did not know, and tells it of the
 * site. Returns false if the code there is not understood. */
bool thread_watchpoints_describe(struct thread_watchpoints *self, const struct miss_record *miss,
                                 struct object_record *object);

/* Gives back the watchpoints of threads that have ended. */
void thread_watchpoints_sweep(struct thread_watchpoints *self);

/* Also warns of any gap. */
void thread_watchpoints_disarm(struct thread_watchpoints *self);
