/* A perf map: the text file in which a JIT lists its code, a line "START SIZE NAME" for each block.
 * It grows while the process runs, and a later line wins over those that it overlaps. */
#pragma once

#include <allocbpf/cleanup.h>
#include <stdbool.h>
#include <stdint.h>

#define MAX_PERF_MAP_BYTES (512U << 20) /* the rest of a longer file is not read */
#define MAX_PERF_MAP_LINE_BYTES (1U << 20)

/* Takes over `fd`, and reads nothing yet. The caller owns the result. */
struct perf_map *perf_map_new(int fd);
void perf_map_free(struct perf_map *map);
DEFINE_AUTOPTR(PerfMap, perf_map)

/* Reads the whole lines that were added since the last call. Counts those that make no sense, and
 * starts over if the file was written anew. Returns whether a name that it had no longer holds. */
bool perf_map_refresh(struct perf_map *map);

/* Passes over what the file holds now. */
void perf_map_skip(struct perf_map *map);

/* Whether `fd` is the same file as the map's. */
bool perf_map_is_of(const struct perf_map *map, int fd);

/* A warning about what was left unread, for the caller to free; NULL if nothing was. */
char *perf_map_flaws(const struct perf_map *map, const char *path);

/* The name as the file has it, valid until the next refresh, or NULL. */
const char *perf_map_name_at(const struct perf_map *map, uint64_t address);
