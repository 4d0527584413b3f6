/* Blocked time by thread and stack, from polls or from the timeline's spans. Memory follows the
 * distinct pairs of those. */
#pragma once

#include "breakdown.h"
#include "line_rows.h"
#include "wait_kinds.h"

#define BLOCKED_EVENTS (KIND(EVENT_BLOCKED) | KIND(EVENT_SPAN))

enum thread_group {
    GROUP_POOL, /* and any other thread while it serves a request */
    GROUP_DEDICATED,
    GROUP_PARKED, /* dedicated, and in one wait all the time */
    THREAD_GROUPS,
};

static inline bool span_is_blocked(const struct event_span *span)
{
    return span->state >= SPAN_LOCK && span->state < SPAN_THREAD_STATES;
}

/* The recording owns the result. */
GHashTable *blocked_time_new(const struct recording *recording);

/* Both take one of BLOCKED_EVENTS. The second ignores those that do not count. */
bool blocked_time_counts(const struct recording *recording, const struct event *event);
void blocked_time_add(GHashTable *time, const struct recording *recording,
                      const struct event *event);

/* Adds all of `more` to `time`. */
void blocked_time_add_all(GHashTable *time, GHashTable *more);

struct blocked_line {
    struct line_row line; /* first, for a table that `has_source`. Its type names the kind */
    enum wait_kind kind;
    const char *thread; /* names the group */
    const char *route;  /* that has most of its time, or "" */
};

/* Idle threads are in no group. */
struct blocked_rows {
    GArray *lines; /* struct blocked_line, the heaviest first */
    GArray *sites; /* struct site_row, not yet joined. Its type names the kind */
    uint64_t ns;
};

/* Of what the filter keeps. The report owns the arrays. */
void blocked_time_tabulate(GHashTable *time, struct report *report,
                           struct blocked_rows groups[static THREAD_GROUPS]);

/* The details of both facts are states. `polls` are those that count only under --route. */
void blocked_time_break_down(GHashTable *time, struct report *report, const struct facts *counted,
                             const struct facts *polls);
