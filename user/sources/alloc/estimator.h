/* From one process's samples to estimates of its allocations, settled in epochs since a log cannot
 * be rewritten. No I/O. See docs/internals/sampling.md.
 *
 * Only the sampled object, which sets off a probe, has a stack, and a loop can keep a site from
 * ever being sampled. So the bytes of each type come from the walked buffers, and sampled objects
 * only split those bytes among the sites of each size class. */
#pragma once

#include "sample.h"

#include <allocbpf/event.h>
#include <glib.h>

struct estimator;

struct estimator_options {
    uint32_t pid;
    uint32_t buffer_bytes;
    uint32_t unknown_type, unknown_stack;
    struct event_sink sink;
};

/* The caller owns the result. */
struct estimator *estimator_new(const struct estimator_options *options);
void estimator_free(struct estimator *estimator);

void estimator_add_object(struct estimator *estimator, const struct sample *sample, uint32_t stack);

/* Objects of one size class in the buffer that `sample` retired. Returns true if they are a good
 * part of the thread's bytes and have long had no sampled object, so that their site is worth a
 * search. */
bool estimator_add_walked(struct estimator *estimator, const struct sample *sample, uint32_t type,
                          uint64_t bytes, uint64_t count);

/* The same for the buffer that a thread had when it ended, which has no sampled object. Returns
 * true if other threads, too, have left such objects, and their site was not seen since. */
bool estimator_add_left(struct estimator *estimator, const struct sample *sample, uint32_t type,
                        uint64_t bytes, uint64_t count);

/* An object that was seen at its site by other means. It adds no bytes. */
void estimator_add_sighting(struct estimator *estimator, uint32_t type, uint32_t stack,
                            uint64_t size_bytes);

/* Samples with neither stack nor buffer: the sum of their weights, and their mean size. */
void estimator_add_overflow(struct estimator *estimator, const struct sample *sample);

/* As counter_check_note. */
void estimator_note_counters(struct estimator *estimator, const GArray *threads, uint64_t total);

/* Ends an epoch, and emits its EVENT_ALLOCs. The last epoch also places all that was held back. */
void estimator_settle(struct estimator *estimator, uint64_t time_ns, bool is_last);
