/* The settings of a .NET process that turn off what allocbpf asks of it. */
#pragma once

#include "process/process.h"

/* The variable that turns off one part of its diagnostics, "IPC" or "Profiler", as NAME=VALUE. NULL
 * if there is none. The caller frees the result. */
char *coreclr_variable_against(pid_t pid, const char *part);

/* Returns false and sets `error` if its runtimeconfig.json turns every EventSource off. */
bool coreclr_check_event_sources(const struct process *process, GError **error);

/* A path of the process's own, made absolute. The caller frees the result. */
char *coreclr_absolute_path(pid_t pid, const char *path);
