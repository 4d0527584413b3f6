/* What a process allocates once, or as timing has it, in whichever window happens to be first. A
 * baseline leaves that out, or else no two runs would be alike. */
#pragma once

#include "report.h"

/* A set of such struct judged_entry, of both reports. The caller owns it. */
GHashTable *upkeep_find(const struct report *old, const struct report *new);
