/* Allocations by window and by site, and whether each came after the warm-up. Memory follows the
 * number of window ids that allocate. */
#pragma once

#include "ignore.h"
#include "rules.h"

#define WINDOW_IDS_OF_A_SITE 10

struct tally;

/* All the windows with one id. */
struct window_row {
    const char *id;
    struct amount amount;
    bool is_judged; /* one of them came after the warm-up */
};

struct judged_site {
    struct site_row site;
    const char *window_ids[WINDOW_IDS_OF_A_SITE]; /* the first */
    unsigned id_count;
    bool has_more_ids;
};

struct tally_tables {
    uint64_t windows;
    bool is_past_warmup; /* a window began after it, or with no windows a process outlived it */
    GArray *allocating;  /* struct window_row, as they began */
    struct amount judged;
    GArray *judged_sites; /* struct judged_site, the most bytes first */
};

/* Both must outlive the result, which the caller owns. */
struct tally *tally_new(const struct rules *rules, struct name_table *names);
void tally_free(struct tally *tally);

void tally_consume(struct tally *tally, const struct event *event);

/* `end_ns` is the end of the recording. The caller clears the tables. */
struct tally_tables tally_tabulate(const struct tally *tally, struct ignore *ignore,
                                   uint64_t end_ns);
void tally_tables_clear(struct tally_tables *tables);
