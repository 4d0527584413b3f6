/* What the user asks of a log. A log holds no rules, so others can be tried on it. */
#pragma once

#include <allocbpf/cleanup.h>
#include <stdbool.h>
#include <stdint.h>

struct report;

struct limit {
    bool is_set;
    uint64_t most;
};

/* A limit on a change. */
struct allowance {
    bool is_set;
    double percent;
};

enum filter_kind {
    FILTER_PROCESS,
    FILTER_THREAD,
    FILTER_TYPE,
    FILTER_METHOD,
    FILTER_ROUTE,
    FILTER_COUNT,
};

static const char *const filter_options[] = {"--process", "--thread", "--type", "--method",
                                             "--route"};

/* How stacks are shown. None of it changes what a filter keeps or a limit judges. */
struct view_rules {
    GPtrArray *my_code; /* patterns; it may be NULL */
    bool is_just_my_code, hides_inlined;
    bool is_physical; /* no cut at resumptions. This one does apply to filters and limits */
    bool is_by_line;  /* in the formats that leave the choice */
    bool is_for_diff; /* a name must not depend on what else its log has */
};

/* Each list of patterns may be NULL. */
struct rules {
    struct limit bytes, objects, window_bytes;
    char *baseline_path;
    const struct report *baseline;      /* of that log, by these rules, once it has been read */
    struct allowance tolerance;         /* over the baseline */
    struct allowance growth;            /* in a diff */
    uint64_t warmup_windows, warmup_ns; /* from the start of each process */
    GPtrArray *ignored;
    GPtrArray *filters[FILTER_COUNT]; /* what is kept matches a pattern of each that has any */
    uint64_t from_ns, to_ns;          /* from the start of the recording; 0 for no bound */
    uint64_t from_wall_ns;            /* the first, if it was given as a time of day */
    struct view_rules view;
};

static inline bool rules_have_budgets(const struct rules *rules)
{
    return rules->window_bytes.is_set || rules->baseline_path;
}

static inline bool rules_have_limits(const struct rules *rules)
{
    return rules->bytes.is_set || rules->objects.is_set || rules_have_budgets(rules);
}

/* By the limits on the total. */
static inline bool rules_forbid(const struct rules *rules, uint64_t bytes, uint64_t objects)
{
    return (rules->bytes.is_set && bytes > rules->bytes.most) ||
           (rules->objects.is_set && objects > rules->objects.most);
}

static inline bool rules_have_filter(const struct rules *rules, enum filter_kind kind)
{
    return rules->filters[kind] && rules->filters[kind]->len;
}

static inline bool rules_have_any_filter(const struct rules *rules)
{
    for (enum filter_kind kind = 0; kind < FILTER_COUNT; kind++) {
        if (rules_have_filter(rules, kind))
            return true;
    }
    return false;
}
