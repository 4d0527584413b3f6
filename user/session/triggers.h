/* The conditions of --trigger. */
#pragma once

#include "census.h"

#define MAX_TRIGGERS 64

enum trigger_kind {
    TRIGGER_RSS,
    TRIGGER_MEMORY,
    TRIGGER_PAUSE,
    TRIGGER_RATE,
};

static const char *const trigger_names[] = {"rss", "memory", "pause", "rate", NULL};

struct trigger {
    enum trigger_kind kind;
    double bound; /* bytes, percent, nanoseconds, or bytes a second */
};

/* Says what has become true of a process in its last round, or returns NULL. Each of the struct
 * trigger fires once in a segment at most. The caller frees the result. */
char *triggers_check(const GArray *triggers, struct process_tally *tally, uint64_t segment);

/* Whether the last snapshot that a trigger took of it is long enough ago. If so, this is another.
 */
bool triggers_take_snapshot(struct process_tally *tally, uint64_t time_ns);
