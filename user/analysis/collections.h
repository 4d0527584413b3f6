/* Collections and pauses, which are not the same: a concurrent collection has a pause at each end,
 * one pause can hold two collections, and a runtime also pauses for other reasons. */
#pragma once

#include "sieve.h"

#define GENERATION_COUNT 3
#define PAUSES_OF_A_COLLECTION 4 /* any more count as a part of the last */

struct collections;

/* A collection's part of each pause that it caused. */
struct pause_parts {
    uint64_t ns[PAUSES_OF_A_COLLECTION];
    uint32_t count, last_pause;
};

struct collection_row {
    uint32_t pid, generation;
    uint64_t start_ns; /* CLOCK_MONOTONIC */
    uint64_t wall_ns;  /* the same moment, since 1970 */
    uint64_t pause_ns; /* the sum of the parts */
    struct pause_parts parts;
    uint64_t heap_bytes; /* after it; 0 if that is not known */
    const char *reason;  /* "" if it is not known */
    uint32_t stack;      /* that set it off */
    bool is_background;  /* the program ran while it did */
};

struct pause_row {
    uint32_t pid;
    uint64_t start_ns, length_ns, wall_ns;
};

struct collection_sums {
    uint64_t count, by_generation[GENERATION_COUNT];
    uint64_t pauses, total_pause_ns, longest_pause_ns;
};

struct collection_tables {
    GArray *collections; /* struct collection_row, by their start */
    GArray *pauses;      /* struct pause_row, by process and start */
    struct collection_sums sums;
    uint64_t p50_ns, p90_ns, p99_ns; /* of the pauses, by nearest rank */
    GArray *causes; /* struct site_row, with a reason for a type and the pauses' ns for bytes */
};

/* `names` must outlive the result, which the caller owns. */
struct collections *collections_new(struct name_table *names);
void collections_free(struct collections *collections);

void collections_consume(struct collections *collections, const struct event *event);

/* For an endless recording: if there are very many, keeps only their sums, and returns true. */
bool collections_shed(struct collections *collections);

/* The caller clears the result. */
struct collection_tables collections_tabulate(struct collections *collections,
                                              const struct recording *recording,
                                              const struct name_table *names, struct sieve *sieve);
void collection_tables_clear(struct collection_tables *tables);

/* The last of that process and generation to begin by `time_ns`, or NULL. */
const struct collection_row *collection_at(const struct collection_tables *tables, uint32_t pid,
                                           uint32_t generation, uint64_t time_ns);
