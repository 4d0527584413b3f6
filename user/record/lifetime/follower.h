/* Follows one process's objects from collection to collection, and emits their outcomes. No I/O but
 * through the runtime. See docs/lifetime.md. */
#pragma once

#include "runtime.h"

#include <allocbpf/event.h>

#define MAX_FOLLOWED_OBJECTS 25000000

struct follower;

struct follower_options {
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
};

/* What could not be followed, in objects. */
struct follower_losses {
    uint64_t unheld, strays, too_many;
};

/* The caller owns the result. */
struct follower *follower_new(const struct follower_options *options);
void follower_free(struct follower *follower);

void follower_add(struct follower *follower, const struct newborn *object);
void follower_place(struct follower *follower, const struct placed_record *record);

/* An EVENT_ALLOC of the round that is about to be flushed. A site's samples share its estimate. */
void follower_weigh(struct follower *follower, const struct event *estimate);

/* The collector has marked. Returns whether the follower must also be told of its moves. */
bool follower_judge(struct follower *follower, const struct heap_moment *moment, uint64_t time_ns);
void follower_relocate(struct follower *follower, const struct heap_moment *moment,
                       uint64_t time_ns);

/* That generation and the younger ones were collected unseen. */
void follower_lose(struct follower *follower, uint32_t generation, uint64_t time_ns);

/* A runtime may free an unloaded domain's objects without a collection. */
void follower_note_unload(struct follower *follower, uint64_t time_ns);

/* Keeps the samples few, so that a look at the heap is short. */
void follower_thin(struct follower *follower);

void follower_flush(struct follower *follower, uint64_t time_ns, bool is_last);

struct follower_losses follower_losses(const struct follower *follower);
