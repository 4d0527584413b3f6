/* Picking a target by its name. */
#pragma once

#include "process.h"

/* Whether the process has a runtime, and `name` is that of its executable or entry assembly. Letter
 * case, a directory, and .exe or .dll do not matter. */
bool process_has_name(struct process *process, const char *name);

/* The one managed process of that name. Returns 0 and sets `error` for none, or for several. */
pid_t find_process(const char *name, GError **error);
