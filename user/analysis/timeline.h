/* The sums of what threads and cores did. */
#pragma once

#include "sieve.h"

struct timeline;

static const char *const span_state_names[SPAN_THREAD_STATES] = {
    "running", "runnable", "lock", "io", "sleep", "collection", "wait"};

struct life_row {
    uint32_t pid, tid;
    const char *name;
    uint64_t ns[SPAN_THREAD_STATES], blocked_ns;
    uint64_t switches; /* the times that it got a core */
};

struct core_row {
    uint32_t cpu;
    uint64_t watched_ns, busy_ns, target_ns;
};

struct waker_row {
    uint32_t pid, tid, waker;
    const char *name, *waker_name;
    uint64_t count;
};

struct timeline_tables {
    struct life_row total;
    GArray *threads; /* struct life_row, those that ran longest first */
    GArray *cores;   /* struct core_row, by their numbers */
    GArray *blocked; /* struct site_row, with a reason for a type and nanoseconds for bytes */
    GArray *wakers;  /* struct waker_row, the most first */
};

/* `recording` must outlive the result, which the caller owns. */
struct timeline *timeline_new(const struct recording *recording);
void timeline_free(struct timeline *timeline);

/* An EVENT_SPAN within the time that the rules keep. */
void timeline_add(struct timeline *timeline, const struct event *event);

/* The tables point into `names`. The caller clears them. */
struct timeline_tables timeline_tabulate(const struct timeline *timeline,
                                         const struct name_table *names,
                                         const struct threads *threads, struct sieve *sieve);
void timeline_tables_clear(struct timeline_tables *tables);
