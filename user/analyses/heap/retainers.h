/* The few objects that hold most of a heap, picked from its holdings. */
#pragma once

#include "path_names.h"

struct retainer_row {
    const char *type;
    uint64_t count, retained_bytes;
    struct spelled_path path;
    bool is_shared;        /* no one root holds them */
    const char *held_type; /* what it mostly holds, or "" */
    uint64_t held_count;
    const char *text;
    uint32_t pid;
    const GArray *parts; /* struct spelled_path: what it holds, but is counted in other rows */
};

struct retainer_change {
    struct retainer_row now;
    uint64_t old_bytes, delta_bytes;
};

/* Rows that do not overlap, the largest first. They last as long as the report. */
GArray *retainers_of(struct report *report, const struct heap_summary *summary, uint32_t pid);

/* "static Shop.Feed.Changed → Shop.Cart ×48,000": the path to a step, and on to what its objects
 * mostly hold. */
const char *retainer_text(struct report *report, const struct heap_summary *summary, uint32_t step);

/* Appends a struct retainer_change for each of `retainers` that holds more than its path did in
 * `old`, whose names are `old_report`'s. */
void retainers_add_growth(GArray *changes, const GArray *retainers, const struct report *old_report,
                          const struct heap_summary *old);

/* Appends a struct site_row for each holding, with its dominators as its stack. */
void retainers_add_stacks(GArray *sites, struct report *report, const struct heap_summary *summary,
                          uint32_t pid);
