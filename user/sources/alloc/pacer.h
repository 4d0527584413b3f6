/* A thread that arms and disarms one target's allocation probes in intervals, within a budget. */
#pragma once

#include "source.h"

struct pacer;

/* Returns with every probe armed, or returns NULL and sets `error`. The caller owns the result. */
struct pacer *pacer_start(const struct source_state *state, GError **error);

/* While it rests, its thread ends as soon as every probe can stay armed. The next hit then wakes
 * the recorder, which must end the rest. */
void pacer_rest(struct pacer *pacer, bool is_resting);

/* No allocation is sampled after this returns. */
void pacer_stop(struct pacer *pacer);
void pacer_free(struct pacer *pacer);

/* Adds the intervals since the last call, and returns the longest gap that followed one. */
uint64_t pacer_take_progress(struct pacer *pacer, struct event_progress *progress);

/* Whether arming an interval has failed for any reason but the target's exit. */
bool pacer_has_failed(struct pacer *pacer);

/* The part of its budget that it has no use for at present, from 0 to 1. */
const _Atomic double *pacer_unspent(const struct pacer *pacer);
