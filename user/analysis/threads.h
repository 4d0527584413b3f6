/* Threads, their names, and the CPU samples of each. */
#pragma once

#include "name_table.h"

#include <glib.h>

struct threads;

struct thread_row {
    uint32_t pid, tid;
    const char *name;
    uint64_t samples;
};

/* `names` must outlive the result, which the caller owns. */
struct threads *threads_new(struct name_table *names);
void threads_free(struct threads *threads);

void threads_consume(struct threads *threads, const struct event *event);

/* Those that have samples as struct thread_row, the most first, in an array that the caller owns.
 */
GArray *threads_tabulate(const struct threads *threads);
