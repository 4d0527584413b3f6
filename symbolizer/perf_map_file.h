/* Finding a process's perf map, and deciding whether to believe it. Anyone can write to /tmp. */
#pragma once

#include "perf_map.h"
#include "process/process.h"

/* The path as the process sees it, which the caller frees. `directory` may be NULL. */
char *perf_map_path(const struct process *process, const char *directory);

/* Returns NULL and sets `objection`, with errno as ENOENT if there simply is none. The caller owns
 * the result. It also keeps `stale` between calls, and frees that: an earlier process's map, whose
 * lines must stay unread should this one append to it. */
struct perf_map *perf_map_open(const struct process *process, const char *path,
                               struct perf_map **stale, const char **objection);
