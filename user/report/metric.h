/* What an analysis declares about its stacks: the values that a flame graph can show, and what a
 * diff compares. */
#pragma once

#include "amount.h"

#include <glib.h>

struct report;

/* A figure that a diff gives three times: as old_KEY, new_KEY and delta_KEY. */
struct compared {
    const char *key;
    enum measure value;
    bool is_total;     /* of a method: with all that it calls */
    const char *label; /* of a sum, in the summary. It may be NULL, and so may its key */
};

/* How old figures are brought to the new log's load. */
enum scaling {
    SCALING_BY_BASIS,
    SCALING_NONE,     /* they do not add up with the load, as the size of a heap does not */
    SCALING_BY_WINDOW /* each row is a window id, and goes by its own count */
};

struct site_tables;

struct diff_type {
    const char *title; /* of its tables in the page */
    const char *path;  /* of its sums in JSON, like the next two. NULL for none */
    const char *types_path, *methods_path;
    struct compared sums[2];
    const struct compared *types, *methods; /* each up to one without a key. NULL for no table */
    const char *table;                      /* a name of its own after --table, or NULL */

    enum scaling scaling;
    bool is_by_chance;  /* its counts are of events that come at random */
    double least_error; /* by what part two like runs differ, beyond what its intervals say */

    /* If its types are routes or window ids: the `path` of what they are parts of, and the word for
     * one. Their listing's value then counts in the verdict, and against a limit. */
    const char *part_of, *part;

    /* Unless its subjects are NULL, the text lists this whatever the metric. */
    struct {
        const char *subjects, *unit;
        enum measure value;
    } listing;

    /* The struct charge of a report, which owns them. May be NULL. */
    const GArray *(*charges)(struct report *diff, const struct report *side);

    /* Replaces the tables of both sides, where their rows depend on each other. May be NULL. */
    void (*pair)(struct report *diff, const struct site_tables **sides);

    /* Adds whatever else it has to say. May be NULL. */
    void (*explain)(struct report *diff);
};

struct metric {
    const char *name;         /* after --metric */
    const char *title, *unit; /* for people */
    enum measure value;
    const char *table;   /* the name of its table in CSV */
    const char *methods; /* and of the one that `--table methods` stands for, or NULL */
    const struct diff_type *diff;

    /* In the page: what its stacks did, and to the type that each ends in. NULL for none. */
    const char *verb, *origin;
    const char *deed; /* what goes before that type among a method's callees */

    /* The sample types, as Go's profiles have them: Parca and Pyroscope go by those. */
    struct {
        const char *count, *period, *size; /* the last may be NULL */
        enum measure size_value;
        bool is_borrowed; /* from another metric, so beside others they begin with its name */
    } pprof;

    const char *process_key, *process_label; /* of its column in the table of processes, or NULL */
    bool is_estimate;                        /* in a log whose allocations are sampled */
    bool is_level;       /* each segment has all of it, and not just what is new */
    bool is_clocked;     /* each count is a tick of the CPU clock */
    bool is_last_resort; /* it is the default only where there is no other */
    bool is_of_objects;  /* its frames are objects, each of which holds the next */
    bool is_traced;      /* its stacks are calls, and not samples of them */
};

static inline bool metric_has_types(const struct metric *metric)
{
    return metric->origin;
}
