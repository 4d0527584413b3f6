/* The few figures of a live table. Unlike a report, they are cheap enough to take each second. The
 * analyses add them. */
#pragma once

#include "sites.h"

/* Its values are bytes, or counts if the list has none. */
struct live_row {
    const char *name;
    struct amount amount;
    double byte_rate, count_rate; /* per second, since the summary before */
};

struct live_list {
    const char *title, *heading; /* of its names, and of its sums */
    GArray *rows;                /* struct live_row, the most first */
    struct live_row total;
};

struct live_summary {
    const struct recording *recording;
    GString *lines; /* each ends in a newline */
    GString *gist;  /* the same in a few words, each after two spaces */
    GArray *lists;  /* struct live_list */

    uint64_t taken_ns;
    double seconds; /* since the one before */
    const struct name_table *names;
    struct filter *filter;
    Arena *arena; /* of the filter */
};

/* `recording` must outlive the result, which the caller owns. */
struct live_summary *live_summary_new(const struct recording *recording);
void live_summary_free(struct live_summary *live);

/* Starts the next. Returns false, and keeps the last, if no time has passed. */
bool live_summary_begin(struct live_summary *live);

/* Updates the list with that title from sorted struct type_row, whose names are the name table's.
 * Returns its total. */
struct live_row live_summary_list(struct live_summary *live, const char *title, const char *heading,
                                  const GArray *ranked);

/* The same by type, or by innermost method. */
struct live_row live_summary_rank(struct live_summary *live, const char *title, const char *heading,
                                  const struct sites *sites, bool is_by_type);
