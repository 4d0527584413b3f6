/* Allocations by window and by site, and whether each came after the warm-up. Memory follows the
 * number of window ids that allocate. */
#pragma once

#include "sieve.h"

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
    bool has_process;    /* whose allocations were recorded, in the time that the rules keep */
    bool is_past_warmup; /* a window began after it, or with no windows a process outlived it */
    GArray *allocating;  /* struct window_row, as they began */
    struct amount judged;
    struct amount nameless; /* it would be judged too, if names that the log lacks matched */
    bool could_break;       /* there is something to judge, but for --type and --method */
    const char *handoff_type, *handoff_window; /* the first that is judged (handoff.h), or NULL */
    GArray *judged_sites;                      /* struct judged_site, the most bytes first */
};

/* `recording` must outlive the result, which the caller owns. */
struct tally *tally_new(const struct recording *recording);
void tally_free(struct tally *tally);

void tally_consume(struct tally *tally, const struct event *event);

/* The tables point into `names`. The caller clears them. */
struct tally_tables tally_tabulate(const struct tally *tally, const struct name_table *names,
                                   struct sieve *sieve);
void tally_tables_clear(struct tally_tables *tables);
