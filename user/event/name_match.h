/* What stands between a name as a person types it and as it was recorded. */
#pragma once

#include <stdbool.h>

#define KEPT_NAME_BYTES 15 /* what Linux keeps of a thread's or a process's name */

/* The same text for a printable name in any letter case. The caller frees the result. */
char *name_folded(const char *name);

/* Whether any two texts differ in letter case alone. */
bool names_are_same(const char *a, const char *b);

/* If a printable name is as long as Linux allows: its whole characters, which the caller frees.
 * Else NULL. */
char *name_stem_if_cut(const char *name);
