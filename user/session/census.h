/* Running figures for each process, for triggers and for /metrics. */
#pragma once

#include <allocbpf/event.h>
#include <glib.h>

#define TALLIED_GENERATIONS 3

struct process_tally {
    uint32_t pid;
    char *name, *runtime, *home[HOME_LABELS];
    struct process_identity identity;
    uint64_t bytes, objects, cpu_samples;
    uint64_t collections[TALLIED_GENERATIONS], pauses, pause_ns;
    uint64_t resident_bytes, managed_bytes, limit_bytes, used_bytes;

    /* Of the last round. */
    uint64_t longest_pause_ns, bytes_per_s;

    uint64_t pause_start_ns, marked_bytes, marked_ns;

    /* The triggers' own. */
    uint64_t holding, fired, fired_in, snapshot_ns;
};

struct census {
    GHashTable *processes; /* PID -> struct process_tally, until it ends */
    uint64_t lost;
    struct process_tally *last;
    struct process_tally *ended; /* the last that has, in case it is only being opened anew */
};

/* The caller owns the result. */
struct census *census_new(void);
void census_free(struct census *census);

void census_add(struct census *census, const struct event *event);

/* NULL if it is not being recorded. */
struct process_tally *census_find(struct census *census, uint32_t pid);

/* All has been delivered up to that time. */
void process_tally_end_round(struct process_tally *tally, uint64_t time_ns);
