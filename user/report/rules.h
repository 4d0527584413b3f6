/* What the user asks of a log. A log holds no rules, so others can be tried on it. */
#pragma once

#include <allocbpf/cleanup.h>
#include <stdbool.h>
#include <stdint.h>

struct limit {
    bool is_set;
    uint64_t most;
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
    struct limit bytes, objects;
    uint64_t warmup_windows, warmup_ns; /* from the start of each process */
    GPtrArray *ignored;
    GPtrArray *filters[FILTER_COUNT]; /* what is kept matches a pattern of each that has any */
    uint64_t from_ns, to_ns;          /* from the start of the recording; 0 for no bound */
    struct view_rules view;
};

static inline bool rules_have_limits(const struct rules *rules)
{
    return rules->bytes.is_set || rules->objects.is_set;
}

static inline bool rules_have_filter(const struct rules *rules, enum filter_kind kind)
{
    return rules->filters[kind] && rules->filters[kind]->len;
}
