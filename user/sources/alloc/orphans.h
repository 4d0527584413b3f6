/* Orphans are objects that were found in a thread's buffers, while that thread had no trigger of
 * their shape to give them a stack. In order of preference, their bytes go to:
 *
 * 1. the sites where their shape, or else their type, was seen lately, on any thread or by a
 * search; they wait some rounds for one;
 * 2. for a rare type, the rare types that happened to be triggers. Those stand for all rare types,
 *    as samples do in any profiler, and methods would come out too low without them;
 * 3. the unknown stack. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct orphans;

struct estimate {
    uint32_t tid, shape, stack;
    double bytes, count;
};

/* The caller owns the result. */
struct orphans *orphans_new(uint32_t unknown_stack, uint32_t buffer_bytes);
void orphans_free(struct orphans *orphans);

void orphans_note_trigger(struct orphans *orphans, uint32_t shape, uint32_t stack, double weight);

/* A site of this round, and the bytes that it would have had more, going by its triggers alone. */
void orphans_note_site(struct orphans *orphans, const struct estimate *site, double spare_bytes);

/* Its stack is ignored. */
void orphans_add(struct orphans *orphans, const struct estimate *orphan);

/* Ends a round. Appends a struct estimate to `placed` for what has found a place; after the last
 * round that is everything. */
void orphans_place(struct orphans *orphans, bool is_last, GArray *placed);
