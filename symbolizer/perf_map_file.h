/* Finding a process's perf map, and judging whether to believe it. Anyone can write to /tmp. */
#pragma once

#include "process.h"

/* The path as the process sees it, which the caller frees. `directory` may be NULL. */
char *perf_map_path(const struct process *process, const char *directory);

/* Returns -1 and sets `objection`, with errno as ENOENT if there simply is none. */
int perf_map_file_open(const struct process *process, const char *path, const char **objection);
