/* Picking a target by its name. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

/* Whether `name` is that of the process's executable or entry assembly. Letter case, a directory,
 * and the assembly's .exe or .dll do not matter. */
bool process_has_name(pid_t pid, const char *name);

/* The one managed process of that name. Returns 0 and sets `error` for none, or for several. */
pid_t find_process(const char *name, GError **error);
