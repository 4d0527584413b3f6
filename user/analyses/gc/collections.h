/* GCs and pauses, which are not the same: a concurrent GC has a pause at each end, one pause can
 * hold two GCs, and a runtime also pauses for other reasons. */
#pragma once

#include "recording.h"
#include "table.h"

#define GENERATION_COUNT 3

/* A GC's part of each pause that it caused. Any more than fit count as a part of the last. */
struct pause_parts {
    struct durations each;
    uint32_t last_pause;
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
    const char *kind;    /* "background" if the program ran while it did, or else "blocking" */
    const char *cause;   /* for people */
};

struct pause_row {
    uint32_t pid;
    uint64_t start_ns, length_ns, wall_ns;
};

struct collection_tables {
    GArray *collections; /* struct collection_row, by their start */
    GArray *pauses;      /* struct pause_row, by process and start */
};

/* A log keeps each thread's steps in order, but any thread may collect, so they are kept, and
 * sorted when they are replayed. */
GArray *collection_steps_new(Arena *arena);

/* Takes an EVENT_GC, an EVENT_GC_CAUSE or an EVENT_HEAP_SIZE. */
void collection_steps_add(GArray *steps, const struct recording *recording,
                          const struct event *event);

/* The caller owns both arrays. */
struct collection_tables collection_steps_replay(GArray *steps);

/* The last of those rows with that process and generation to begin by `time_ns`, or NULL. */
const struct collection_row *collection_at(const GArray *collections, uint32_t pid,
                                           uint32_t generation, uint64_t time_ns);
