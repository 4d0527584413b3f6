/* Threads, their names, and the CPU samples of each. */
#pragma once

#include "sites.h"

struct threads;

struct thread_row {
    uint32_t pid, tid;
    const char *name;
    uint64_t samples;
};

/* `names` must outlive the result, which the caller owns. Only with `keeps_stacks` can a filter ask
 * about those. */
struct threads *threads_new(struct name_table *names, bool keeps_stacks);
void threads_free(struct threads *threads);

void threads_consume(struct threads *threads, const struct event *event);

/* NAME_UNKNOWN if it has none. */
const char *threads_name(const struct threads *threads, uint32_t pid, uint32_t tid);

/* Those that have samples as struct thread_row, the most first, in an array that the caller owns.
 */
GArray *threads_tabulate(const struct threads *threads, struct site_filter filter);
