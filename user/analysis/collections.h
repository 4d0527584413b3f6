/* Collections and pauses, which are not the same: a concurrent collection has a pause at each end,
 * one pause can hold two collections, and a runtime also pauses for other reasons. */
#pragma once

#include "sieve.h"

#define GENERATION_COUNT 3

struct collections;

struct collection_row {
    uint32_t pid, generation;
    uint64_t start_ns; /* CLOCK_MONOTONIC */
    uint64_t pause_ns; /* its part of every pause that it caused */
};

struct pause_row {
    uint32_t pid;
    uint64_t start_ns, length_ns;
};

struct collection_sums {
    uint64_t count, by_generation[GENERATION_COUNT];
    uint64_t pauses, total_pause_ns, longest_pause_ns;
};

struct collection_tables {
    GArray *collections; /* struct collection_row, by their start */
    GArray *pauses;      /* struct pause_row, by process and start */
    struct collection_sums sums;
};

/* The caller owns the result. */
struct collections *collections_new(void);
void collections_free(struct collections *collections);

void collections_consume(struct collections *collections, const struct event *event);

/* For an endless recording: if there are very many, keeps only their sums, and returns true. */
bool collections_shed(struct collections *collections);

/* The caller clears the result. */
struct collection_tables collections_tabulate(struct collections *collections,
                                              const struct recording *recording,
                                              struct sieve *sieve);
void collection_tables_clear(struct collection_tables *tables);
