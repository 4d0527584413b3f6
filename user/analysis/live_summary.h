/* The few figures of a live table. Unlike a report, they are cheap enough to take each second. */
#pragma once

#include "profile.h"

enum live_summary_list {
    LIVE_SUMMARY_TYPES,
    LIVE_SUMMARY_METHODS, /* exclusive, like the next */
    LIVE_SUMMARY_CPU,
    LIVE_SUMMARY_LIST_COUNT,
};

/* The rates are per second, since the look before. */
struct live_summary_row {
    const char *name;
    struct amount amount;
    double byte_rate, count_rate;
};

struct live_summary {
    struct profile *profile;
    GArray *lists[LIVE_SUMMARY_LIST_COUNT]; /* struct live_summary_row, the most first */
    struct live_summary_row totals[LIVE_SUMMARY_LIST_COUNT]; /* without names */
    struct collection_sums gc;
    uint64_t taken_ns;
    GHashTable *pause_starts; /* PID -> when its pause began */
};

/* `profile` must outlive the result, which the caller owns. */
struct live_summary *live_summary_new(struct profile *profile);
void live_summary_free(struct live_summary *live_summary);

/* Collections must come in order of time, as a recorder's do. */
void live_summary_consume(struct live_summary *live_summary, const struct event *event);

/* Brings the lists and their totals up to date. */
void live_summary_take(struct live_summary *live_summary);
