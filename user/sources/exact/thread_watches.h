/* Where JIT code allocates by itself, a watchpoint on each thread's pointer into its buffer sees
 * those objects. */
#pragma once

#include "exact_context.h"

struct thread_watches;

/* Watches every thread, and those that start later. `exact` must outlive the result, which the
 * caller owns. Returns NULL and sets `error` on failure. */
struct thread_watches *thread_watches_new(const struct exact_context *exact, GError **error);
void thread_watches_free(struct thread_watches *watches);

void thread_watches_add(struct thread_watches *watches, const struct thread_record *record);

/* Fills in the type and size of an object at a site that BPF did not know, and teaches it the site.
 * Returns false if the code there is not understood. */
bool thread_watches_describe(struct thread_watches *watches, const struct miss_record *miss,
                             struct object_record *object);

/* Gives back the watchpoints of threads that have ended. */
void thread_watches_sweep(struct thread_watches *watches);

/* Also warns of any gap. */
void thread_watches_disarm(struct thread_watches *watches);
