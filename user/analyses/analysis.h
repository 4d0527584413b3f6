/* An analysis turns events into a part of the report. A new one is a folder that defines a
 * struct analysis, and a row in registry.c. */
#pragma once

#include "breakdown.h"
#include "live_summary.h"

#define KIND(kind) (UINT64_C(1) << (kind))
#define MAX_TABLES 6

_Static_assert(EVENT_KIND_COUNT <= 64, "an analysis has a bit for each kind");

/* The state of an analysis that only adds up events. */
struct site_sums {
    struct sites *sites;
    struct facts *facts;
};

static inline void site_sums_add(const struct site_sums *sums, const struct event *event,
                                 struct amount amount)
{
    sites_add_event(sums->sites, event, amount);
    facts_add(sums->facts, event, 0, amount);
}

struct analysis {
    mode_set modes;        /* it is in the report if one of these is on, */
    enum mode_trait trait; /* or any mode with this trait, or if it has neither */
    const char *subject;   /* what those record, for messages */
    const char *view;      /* the part of the page that has its tables */
    uint64_t kinds; /* the events that it takes, even before a log has said that a mode is on */

    /* Those of them that it has no use for, as the recording is now. It is asked again whenever the
     * settings change, and may be NULL. It saves a call for each event. */
    uint64_t (*skips)(const struct recording *recording);

    /* Its state is `size` bytes that begin with a struct recording *, and are zeros after that.
     * With a size of 0 it is a struct site_sums. What `init` makes belongs in the recording's
     * arena. `init`, `watch` and `shed` may be NULL. */
    size_t size;
    void (*init)(void *state);
    void (*consume)(void *state, const struct event *event);

    /* Adds its summary lines, figures, tables, listings, stacks and warnings. It may be called
     * again, for the other spelling of names. */
    void (*tabulate)(void *state, struct report *report);

    /* After that, for the page: says how those add up from its facts. It may be NULL. */
    void (*break_down)(void *state, struct report *report);

    /* Adds its part of the live table. */
    void (*watch)(void *state, struct live_summary *live);

    /* For an endless recording: forgets single GCs if it has very many, and then returns true. */
    bool (*shed)(void *state);

    /* For --table and --metric. The metrics end in one without a name, or are NULL. */
    const struct table_type *tables[MAX_TABLES + 1];
    const struct metric *metrics;
};
