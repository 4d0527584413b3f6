/* Patterns for allocations to leave out. One matches the whole of a type's or a frame's name, in
 * any letter case, where `*` stands for any text and `?` for one character. */
#pragma once

#include "sites.h"

typedef struct ignore Ignore;

struct ignored_row {
    const char *pattern;
    struct amount amount;
};

/* `patterns` may be NULL. Both must outlive the result, which the caller owns. */
struct ignore *ignore_new(const GPtrArray *patterns, struct name_table *names);
void ignore_free(struct ignore *ignore);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Ignore, ignore_free)

bool ignore_matches(struct ignore *ignore, uint32_t type, uint32_t stack);

/* The tables of what no pattern matches. Appends a struct ignored_row to `rows` for each pattern,
 * with what it was the first to match. */
struct site_tables ignore_tabulate(struct ignore *ignore, const struct sites *sites, GArray *rows);
