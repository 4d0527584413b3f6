/* For a word that was mistyped. */
#pragma once

#include <stdbool.h>

/* Of `names`, which end with NULL, the one that the fewest changes make of `word`. Sets `is_near`,
 * unless that is NULL, if they are few enough for a slip. */
const char *nearest_name(const char *word, const char *const *names, bool *is_near);
