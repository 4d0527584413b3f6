/* Picking a target by its name. */
#pragma once

#include "process/process.h"

/* Whether `name` is that of the process's executable or entry assembly. Letter
 * case, a directory, and .exe or .dll do not matter. */
bool process_has_name(struct process *process, const char *name);

/* The one process of that name: a managed one if there is any, and always if `must_be_managed`.
 * Returns 0 and sets `error` for none, or for several. */
pid_t find_process(const char *name, bool must_be_managed, GError **error);

/* The PIDs of all other processes, as pid_t, in an array that the caller owns. */
GArray *list_processes(void);
