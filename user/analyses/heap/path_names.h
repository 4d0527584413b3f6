/* A summary's paths in words. All that these return lasts as long as the report. */
#pragma once

#include "heap_summary.h"
#include "report.h"

/* Both end in NULL, and are empty for NO_STEP. */
struct spelled_path {
    const char **steps;  /* its root, and then types */
    const char **fields; /* by which each of those is reached, or "" */
};

struct spelled_path path_spell(struct report *report, const struct heap_summary *summary,
                               uint32_t step);

/* The type at a step that is no root, without the class library's namespaces. */
const char *path_short_type(const struct report *report, const struct heap_summary *summary,
                            uint32_t step);

/* Whether it is a part of the collection or the delegate before it, such as a list's array. */
bool path_is_inside(const struct report *report, const struct heap_summary *summary, uint32_t step);

/* On one line, without the collections on the way: "static Shop.Store.all → Shop.Cart.owner →
 * Shop.User". */
const char *path_text(const struct report *report, const struct heap_summary *summary,
                      uint32_t step);
