/* Tracks one process's objects from collection to collection, and emits their outcomes. No I/O but
 * through the runtime. See docs/internals/lifetimes.md. */
#pragma once

#include "runtime.h"

#include <allocbpf/event.h>

#define GENERATIONS 3
#define MAX_TRACKED_OBJECTS 25000000

struct object_tracker;

struct object_tracker_options {
    uint32_t pid;
    struct runtime *runtime;
    struct event_sink sink;
    bool is_exact;
    uint64_t start_ns; /* an older object may have been moved unseen */

    /* Asked after each part of a look at the heap: does the collector still wait? */
    bool (*is_held)(void *context);
    void *context;
};

struct newborn {
    uint32_t tid, type, stack;
    uint64_t type_handle, size_bytes, time_ns;
    double bytes; /* that it stands for, by its own chance of being sampled */

    uint64_t address;           /* or 0, and then it waits for the record with these two */
    uint32_t placed_by, arming; /* enum probe_role */
    bool is_walked;             /* it was found in a buffer, and may be stale data beside that */
    uint32_t labels;            /* that last */
};

/* What could not be tracked, in objects. */
struct object_tracker_losses {
    uint64_t unheld, strays, too_many;
};

/* The caller owns the result. */
struct object_tracker *object_tracker_new(const struct object_tracker_options *options);
void object_tracker_free(struct object_tracker *tracker);

void object_tracker_add(struct object_tracker *tracker, const struct newborn *object);
void object_tracker_place(struct object_tracker *tracker, const struct placed_record *record);

/* An estimate of the epoch that is about to be flushed, which its site's objects then share. */
void object_tracker_weigh(struct object_tracker *tracker, const struct event_alloc *estimate,
                          uint32_t size_class);

/* When the last collection was checked. */
uint64_t object_tracker_checked_ns(const struct object_tracker *tracker);

/* The collector has marked. Returns whether the tracker must also be told of its moves. */
bool object_tracker_check_liveness(struct object_tracker *tracker, const struct heap_moment *moment,
                                   uint64_t time_ns);
void object_tracker_relocate(struct object_tracker *tracker, const struct heap_moment *moment,
                             uint64_t time_ns);

/* That generation and the younger ones were collected unseen. */
void object_tracker_lose(struct object_tracker *tracker, uint32_t generation, uint64_t time_ns);

/* A runtime may free an unloaded domain's objects without a collection. */
void object_tracker_note_unload(struct object_tracker *tracker, uint64_t time_ns);

/* Keeps the samples few, so that a look at the heap is short. */
void object_tracker_thin(struct object_tracker *tracker);

void object_tracker_flush(struct object_tracker *tracker, uint64_t time_ns, bool is_last);

struct object_tracker_losses object_tracker_losses(const struct object_tracker *tracker);
