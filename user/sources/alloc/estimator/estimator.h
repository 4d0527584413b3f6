/* From one process's samples to estimates of its allocations, each with its error. They are settled
 * in epochs, since a log cannot be rewritten. No I/O. See docs/internals/sampling.md.
 *
 * Walked buffers tell how many bytes each type has, and samples split those among its sites. Bytes
 * go to no other type or stack: what has none is [unknown]. */
#pragma once

#include "sample.h"

#include <allocbpf/event.h>
#include <glib.h>

struct estimator;

struct estimator_options {
    uint32_t pid;
    uint32_t buffer_bytes;
    uint32_t unknown_type, unknown_stack;
    uint64_t seed; /* of the replicates, which must differ between recordings */

    /* Gets an EVENT_ALLOC, whose objects are all of that size class. */
    void (*take)(void *context, const struct event *estimate, uint32_t size_class);
    void *context;
};

struct epoch_end {
    uint64_t time_ns;
    uint64_t longest_gap_ns; /* between two of its intervals */
    bool lacks_bursts;       /* none can run, so that lock step goes unseen */
    bool is_last;
};

/* The caller owns the result. */
struct estimator *estimator_new(const struct estimator_options *options);
void estimator_free(struct estimator *estimator);

/* Returns how many allocations a burst at that site should have, or 0 if none is needed. */
unsigned estimator_add_sample(struct estimator *estimator, const struct hit *hit,
                              const struct sample *sample);

/* The buffer that a hit has retired. */
void estimator_add_buffer(struct estimator *estimator, const struct hit *hit,
                          const struct walked *objects, size_t count);

/* The same for the buffer that a thread had when it ended. Returns true if threads end before they
 * are sampled, so that a burst should see the next new one. */
bool estimator_add_last_buffer(struct estimator *estimator, const struct hit *hit,
                               const struct walked *objects, size_t count);

/* As loop_find takes it. `start` is the sample that asked for it, or NULL. It adds no bytes.
 * Returns false if `start` is in no loop. */
bool estimator_add_burst(struct estimator *estimator, const struct hit *hit,
                         const struct sample *start, const struct sample *burst, size_t count);

/* Hits with neither stack nor buffer. `hit` has the sum of their weights, and `sample` their mean
 * size. */
void estimator_add_overflow(struct estimator *estimator, const struct hit *hit,
                            const struct sample *sample);

/* `threads` holds struct thread_bytes. The first reading is where it starts from. */
void estimator_note_counters(struct estimator *estimator, const GArray *threads, uint64_t total);

/* Gives the epoch's estimates. The last epoch also gives all that was held back. */
void estimator_settle(struct estimator *estimator, const struct epoch_end *end);
