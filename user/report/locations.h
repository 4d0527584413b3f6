/* What the ids of modules and locations stand for. Equal texts are one pointer. */
#pragma once

#include "arena.h"

#include <allocbpf/event.h>

struct locations;

struct locations *locations_new(Arena *arena);

/* Takes an EVENT_MODULE or an EVENT_LOCATION. */
void locations_consume(struct locations *locations, const struct event *event);

/* For an id that is not defined, both give one with an id of 0 and empty texts. What they return
 * lasts until the next event. */
const struct event_location *locations_at(const struct locations *locations, uint32_t id);
const struct event_module *locations_module(const struct locations *locations, uint32_t id);

/* One more than the highest id. */
uint32_t locations_module_count(const struct locations *locations);

/* The most that any definition of that module's build says. */
enum lines_state locations_lines_state(const struct locations *locations, uint32_t module);

/* A source file's name without its folders, which may be Windows's. */
const char *source_base_name(const char *path);
