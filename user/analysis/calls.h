/* Calls and their times. In the amounts, bytes are nanoseconds of elapsed time, and samples those
 * of application time. Memory follows the number of distinct stacks. */
#pragma once

#include "sieve.h"

struct calls;

/* The times include all that the callee calls, and a recursive pair counts once for each stack. */
struct caller_row {
    const char *caller, *callee;
    struct amount amount;
};

struct call_tables {
    struct site_tables sites;
    GArray *callers; /* struct caller_row, the most elapsed time first */
};

/* `recording` must outlive the result, which the caller owns. */
struct calls *calls_new(const struct recording *recording);
void calls_free(struct calls *calls);

/* Takes an EVENT_CALL. */
void calls_add(struct calls *calls, const struct event *event);

/* The tables point into `names`. The caller clears them. */
struct call_tables calls_tabulate(const struct calls *calls, const struct name_table *names,
                                  struct sieve *sieve);
void call_tables_clear(struct call_tables *tables);

/* A method's calls, with its inclusive times. */
static inline struct amount calls_inclusive(const struct method_row *row)
{
    return (struct amount){row->total.bytes, row->self.count, row->total.samples};
}
