/* Collections and pauses, which are not the same: a concurrent collection has a pause at each end,
 * one pause can hold two collections, and a runtime also pauses for other reasons. */
#pragma once

#include <allocbpf/event.h>
#include <glib.h>

#define GENERATION_COUNT 3

struct collections;

struct collection_row {
    uint32_t pid, generation;
    uint64_t start_ns; /* CLOCK_MONOTONIC */
    uint64_t pause_ns; /* its part of every pause that it caused */
};

struct collection_tables {
    GArray *collections; /* struct collection_row, by their start */
    uint64_t by_generation[GENERATION_COUNT];
    uint64_t pauses, total_pause_ns, longest_pause_ns;
};

/* The caller owns the result. */
struct collections *collections_new(void);
void collections_free(struct collections *collections);

void collections_consume(struct collections *collections, const struct event *event);

/* The caller clears the result. */
struct collection_tables collections_tabulate(struct collections *collections);
void collection_tables_clear(struct collection_tables *tables);
