/* The few figures of a live table. Unlike a report, they are cheap enough to take each second. */
#pragma once

#include "profile.h"

enum glance_list {
    GLANCE_TYPES,
    GLANCE_METHODS, /* exclusive, like the next */
    GLANCE_CPU,
    GLANCE_LIST_COUNT,
};

/* The rates are per second, since the look before. */
struct glance_row {
    const char *name;
    struct amount amount;
    double byte_rate, count_rate;
};

struct glance {
    struct profile *profile;
    GArray *lists[GLANCE_LIST_COUNT];            /* struct glance_row, the most first */
    struct glance_row totals[GLANCE_LIST_COUNT]; /* without names */
    struct collection_sums gc;
    uint64_t taken_ns;
    GHashTable *pause_starts; /* PID -> when its pause began */
};

/* `profile` must outlive the result, which the caller owns. */
struct glance *glance_new(struct profile *profile);
void glance_free(struct glance *glance);

/* Collections must come in order of time, as a recorder's do. */
void glance_consume(struct glance *glance, const struct event *event);

/* Brings the lists and their totals up to date. */
void glance_take(struct glance *glance);
