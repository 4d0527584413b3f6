/* Gives a stream of events new ids, from a catalog of its own. That lets a consumer begin in the
 * middle of a stream, and be told only of the ids that it needs. */
#pragma once

#include "stack_tree.h"

struct id_map;

/* The caller owns the result. */
struct id_map *id_map_new(struct event_sink next);
void id_map_free(struct id_map *map);

/* Its ids must be a catalog's, and not straight from a file. */
struct event_sink id_map_sink(struct id_map *map);

/* Goes on in `next`, whose ids count from 1 and are defined as it needs them. */
void id_map_restart(struct id_map *map, struct event_sink next);

/* By the ids that come in. */
const struct stack_tree *id_map_stacks(const struct id_map *map);
