/* Keeps the probes on malloc and free armed for as long as the budget lasts, and then in intervals.
 */
#pragma once

#include "source.h"

struct native_pacer;

/* `spent_ns` is what the probes have cost the target. The caller owns the result. Returns NULL and
 * sets `error` on failure. */
struct native_pacer *native_pacer_start(const struct source_state *state, const GArray *probes,
                                        const volatile __u64 *spent_ns, GError **error);
void native_pacer_stop(struct native_pacer *pacer);
void native_pacer_free(struct native_pacer *pacer);

/* For each interval so far, by its number: the gap before it, over its length. The caller owns the
 * array of double. Sets `is_in_gap`. */
GArray *native_pacer_gaps(struct native_pacer *pacer, bool *is_in_gap);
