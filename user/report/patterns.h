/* A list of patterns for names, in any letter case, where `*` stands for any text and `?` for one
 * character. A name matches in either of its spellings, and a frame also with its signature. */
#pragma once

#include "name_table.h"

#include <glib.h>

struct patterns;

enum pattern_result {
    PATTERN_UNMATCHED,
    PATTERN_MATCHED,
    PATTERN_MATCHED_CUT_NAME,
};

/* A pattern is for a whole name. If `is_loose` it may also leave out the namespace and the outer
 * types, a kind such as " (async)", and ".dll" or ".exe". `texts` may be NULL. `names` must outlive
 * the arena. */
struct patterns *patterns_new(Arena *arena, const GPtrArray *texts, const struct name_table *names,
                              bool is_loose);

guint patterns_count(const struct patterns *patterns);

/* The index of the first that matches, or their count. `name` is one of the table's. */
guint patterns_first_for_name(struct patterns *patterns, const char *name);
guint patterns_first_for_stack(struct patterns *patterns, uint32_t stack);

/* The same for a name that Linux may have cut, which a longer pattern matches by its beginning. */
guint patterns_first_for_kernel_name(struct patterns *patterns, const char *name);

/* Whether any is that number. */
bool patterns_have_number(struct patterns *patterns, uint32_t number);

/* What that pattern has come to in all those calls. */
enum pattern_result patterns_result(const struct patterns *patterns, guint index);

/* For any printable text, in that spelling alone. */
bool patterns_match_text(const struct patterns *patterns, guint index, const char *text);
