/* From one process's samples to estimates of its allocations, settled in rounds since a log cannot
 * be rewritten. No I/O. See docs/sampling.md.
 *
 * Only the object that sets off a probe, the trigger, has a stack, and a loop can keep a site from
 * ever being one. So the bytes of each type come from the walked buffers, and triggers only split
 * those bytes among the sites of each shape. */
#pragma once

#include "alloc_records.h"

#include <allocbpf/event.h>
#include <glib.h>

typedef struct estimator Estimator;

struct estimator_options {
    uint32_t pid;
    uint32_t buffer_bytes;
    uint32_t unknown_type, unknown_stack;
    struct event_sink sink;
};

/* A trigger. */
struct sample {
    uint32_t tid;
    uint64_t time_ns;
    uint64_t context; /* its thread's allocation context, or 0 */
    enum lane_kind lane;
    uint32_t slot;
    double hit_share;  /* of the slot, that one hit takes */
    double weight;     /* of its slot */
    uint32_t thinning; /* the hits of the slot that it stands for */
    uint32_t type;
    uint64_t size_bytes;
};

/* The caller owns the result. */
struct estimator *estimator_new(const struct estimator_options *options);
void estimator_free(struct estimator *estimator);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Estimator, estimator_free)

void estimator_add_object(struct estimator *estimator, const struct sample *sample, uint32_t stack);

/* Objects of one shape in the buffer that `sample` retired. Returns true if they are a good part of
 * the thread's bytes and have long had no trigger, so that their site is worth a search. */
bool estimator_add_walked(struct estimator *estimator, const struct sample *sample, uint32_t type,
                          uint64_t bytes, uint64_t count);

/* The same for the buffer that a thread had when it ended, which has no trigger. Returns true if
 * other threads, too, have left such objects, and their site was not seen since. */
bool estimator_add_left(struct estimator *estimator, const struct sample *sample, uint32_t type,
                        uint64_t bytes, uint64_t count);

/* An object that was seen at its site by other means. It adds no bytes. */
void estimator_add_sighting(struct estimator *estimator, uint32_t type, uint32_t stack,
                            uint64_t size_bytes);

/* Triggers that came with neither stack nor buffer: the sum of their weights, and their mean size.
 */
void estimator_add_overflow(struct estimator *estimator, const struct sample *sample);

/* As ledger_note. */
void estimator_note_counters(struct estimator *estimator, const GArray *threads, uint64_t total);

/* Ends a round, and emits its EVENT_ALLOCs. The last round also places all that was held back. */
void estimator_settle(struct estimator *estimator, uint64_t time_ns, bool is_last);
