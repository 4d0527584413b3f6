/* Rows of two reports side by side, and whether each difference is more than noise. See
 * docs/internals/diff.md. */
#pragma once

#include "report.h"

#define SIDE_DELTA SIDE_COUNT /* new less old, modulo 2^64 */

/* The noise is that much wider than a 95% interval, since a diff asks about many rows at once. */
#define NOISE_WIDTH 1.5

/* How one value of two amounts is compared. */
struct yardstick {
    enum measure value;
    double scale;      /* from the old log's load to the new one's */
    double error;      /* of any figure, as a part of it, at 95% */
    double bias;       /* the most that the scale itself may be off, likewise */
    double grain;      /* what a few samples stand for, which any row may be off by. 0 if exact */
    bool is_by_chance; /* its count is of events that come at random */

    /* Each may be NULL, or has a double for some names. */
    GHashTable *scales; /* in place of `scale`, or 1 for any other name */
    GHashTable *biases; /* in place of `bias` */
};

#define EXACT_BYTES ((struct yardstick){MEASURE_BYTES, 1})

/* A figure, and how far its 95% interval reaches on either side. */
struct estimate {
    double figure, below, above;
};

struct change {
    uint64_t old, new; /* the first is scaled */
    int64_t delta;
    uint64_t noise;
    int direction;       /* the sign of `delta`, or 0 within the noise */
    const char *verdict; /* the same as a word */
};

/* A type has the same in `self` and `total`. */
struct change_row {
    const char *name;
    struct amount self[SIDE_DELTA + 1], total[SIDE_DELTA + 1]; /* as recorded */
    struct estimate own[SIDE_COUNT], whole[SIDE_COUNT];
    bool is_on[SIDE_COUNT];
    struct change change, total_change;
    const char *verdict;         /* the first's, unless it has nothing of its own */
    const char *status, *reason; /* against a limit; "" if none is for it */

    /* Of an allocation site, whose name is its method's. */
    const char *id, *type, *file, *place;
    uint32_t line;
};

/* An amount at the line that it is charged to. */
struct charge {
    const char *id; /* of its windows, or "" */
    const char *method, *type, *file;
    uint32_t line;
    struct amount amount;
    struct bounds bounds; /* zeros if it is exact */
};

/* The usual figures of a struct diff_type's tables. */
extern const struct compared compared_types[], compared_methods[];

struct estimate estimate_of(struct amount amount, const struct bounds *bounds,
                            const struct yardstick *yardstick);
struct change change_between(struct estimate old, struct estimate new,
                             const struct yardstick *yardstick);

/* "+12.5% ±3.0%". It lasts as long as the report. */
const char *change_text(const struct report *report, struct change change);

/* A struct change_row for each type, or else for each method, the largest change in `self` first.
 * Either side may be NULL. The rows last as long as the report. */
GArray *changes_by_name(struct report *report, const struct site_tables *old,
                        const struct site_tables *new, bool is_by_type,
                        const struct yardstick *yardstick);

/* The same for two arrays of struct charge, with one for each line. They match by id, method and
 * type, as the source spells them. A row has the line that explains the most. */
GArray *changes_by_site(struct report *report, const struct report *old_report, const GArray *old,
                        const struct report *new_report, const GArray *new,
                        const struct yardstick *yardstick);

/* A table of such rows: what they are of, three columns for each figure, and the verdict on
 * `value`. It lasts as long as the report. */
struct table_type *changes_table(struct report *report, const struct compared *figures,
                                 enum measure value, bool is_of_sites);

/* Lists those that grew, those that shrank, and a few within the noise. */
void changes_list(struct report *report, const GArray *rows, const char *subjects, const char *unit,
                  enum measure value);

/* Repeats the head of the first lists of growth after the verdict. */
void changes_explain(struct report *report);

/* The analyses keep their sums below 2^63. */
static inline int64_t change_of(uint64_t old, uint64_t new)
{
    return (int64_t) new - (int64_t)old;
}
