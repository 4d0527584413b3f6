/* Unattributed bytes were found in a thread's buffers, while that thread had no sampled object of
 * their size class to give them a stack. In order of preference, they go to:
 *
 * 1. the sites where their size class, or else their type, was seen lately, on any thread or by a
 *    search; they wait some epochs for one;
 * 2. for a rare type, the rare types that happened to be sampled. Those stand for all rare types,
 *    as samples do in any profiler, and methods would come out too low without them;
 * 3. the unknown stack. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct unattributed;

struct estimate {
    uint32_t tid, size_class, stack;
    double bytes, count;
};

/* The caller owns the result. */
struct unattributed *unattributed_new(uint32_t unknown_stack, uint32_t buffer_bytes);
void unattributed_free(struct unattributed *self);

void unattributed_note_sample(struct unattributed *self, uint32_t size_class, uint32_t stack,
                              double weight);

/* A site of this epoch, and the bytes that it would have had more, going by its sampled objects
 * alone. */
void unattributed_note_site(struct unattributed *self, const struct estimate *site,
                            double spare_bytes);

/* Its stack is ignored. */
void unattributed_add(struct unattributed *self, const struct estimate *part);

/* Ends an epoch. Appends a struct estimate to `placed` for what has found a place; after the last
 * epoch that is everything. */
void unattributed_place(struct unattributed *self, bool is_last, GArray *placed);
