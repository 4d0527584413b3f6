/* Waits for locks. In the amounts, bytes are nanoseconds. Memory follows the distinct combinations
 * of thread, stack and monitor. */
#pragma once

#include "sieve.h"

struct contention;

struct waiter_row {
    uint32_t pid;
    uint64_t id;      /* a thread's, or a lock's as in struct event_wait */
    const char *name; /* the thread's, or the lock's type */
    struct amount amount;
    uint64_t longest_ns;
};

struct contention_tables {
    struct site_tables sites;
    GArray *resources, *threads; /* struct waiter_row, the longest waiting first */
    GArray *resource_sites;      /* struct row_site */
};

/* `recording` must outlive the result, which the caller owns. */
struct contention *contention_new(const struct recording *recording);
void contention_free(struct contention *contention);

void contention_consume(struct contention *contention, const struct event *event);

/* The tables point into `names`. The caller clears them. */
struct contention_tables contention_tabulate(const struct contention *contention,
                                             const struct name_table *names,
                                             const struct threads *threads, struct sieve *sieve);
void contention_tables_clear(struct contention_tables *tables);
