/* Every analysis behind one sink. A recording and `report` on its log both feed one of these. */
#pragma once

#include "collections.h"
#include "sites.h"
#include "tally.h"
#include "threads.h"

typedef struct profile Profile;

struct process_row {
    uint32_t pid;
    const char *name, *runtime;
};

/* What was recorded, and how. */
struct recording {
    struct event_settings settings;
    struct event_progress progress; /* the sums */
    uint64_t start_ns, end_ns;      /* CLOCK_MONOTONIC; 0 if nothing was recorded */
    bool is_complete, has_command_exit;
    int command_exit;
    GArray *processes;           /* struct process_row, as each was last */
    GHashTable *process_numbers; /* PID -> its place among those, from 1 */
    GPtrArray *warnings;         /* those of the recorder and of the log reader */
    GPtrArray *gaps;             /* those among them that say that allocations may be missing */
};

struct profile {
    struct recording recording;
    const struct rules *rules;
    struct name_table *names;
    struct tally *tally;
    struct sites *allocations, *cpu;
    struct threads *threads;
    struct collections *collections;
};

/* `rules` must outlive the result, which the caller owns. They may be NULL. */
struct profile *profile_new(const struct rules *rules);
void profile_free(struct profile *profile);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Profile, profile_free)

struct event_sink profile_sink(struct profile *profile);
