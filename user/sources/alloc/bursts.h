/* A burst is a few dozen consecutive allocations of one thread, each with its stack. It shows the
 * sites that a regular loop keeps from being sampled.
 *
 * A hardware watchpoint is set on its pointer into its buffer, if need be while it waits at a
 * refill. Each hit is slow, so the kernel turns the watchpoint off by itself, whatever has become
 * of us, and bursts have a budget. */
#pragma once

#include "estimator/estimator.h"
#include "source.h"

struct bursts;

/* The caller owns the result. */
struct bursts *bursts_new(const struct source_state *state, struct estimator *estimator);
void bursts_free(struct bursts *bursts);

/* Each asks for a burst, unless it is too soon: of that length at a refill like that sample's, or
 * on the next new thread. */
void bursts_want_site(struct bursts *bursts, const struct alloc_record *record,
                      const struct sample *sample, unsigned length);
void bursts_want_thread(struct bursts *bursts);

/* Sets the watchpoint, and lets the thread go on. */
void bursts_start(struct bursts *bursts, const struct thread_record *record);

/* Takes a RECORD_BUMP. Returns the object before it, or NULL if there was none. */
const struct sample *bursts_add(struct bursts *bursts, const struct alloc_record *record);

/* Ends a burst that takes too long, or with `is_due` any. */
void bursts_tick(struct bursts *bursts, bool is_due);

/* Whether the last that was wanted could have no watchpoint. */
bool bursts_are_lacking(const struct bursts *bursts);
