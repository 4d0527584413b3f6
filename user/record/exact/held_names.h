/* A catalog that announces nothing until it is asked to. Names must be looked up as objects come,
 * but those of objects outside every window must not reach the log. */
#pragma once

#include "catalog.h"

struct held_names;

/* `public` must outlive the result, which the caller owns. */
struct held_names *held_names_new(struct catalog *public);
void held_names_free(struct held_names *names);

struct catalog *held_names_catalog(const struct held_names *names);

/* From an id of that catalog to one of the public one. */
uint32_t held_names_publish_type(struct held_names *names, uint32_t type);
uint32_t held_names_publish_stack(struct held_names *names, uint32_t stack);

bool held_names_has_frame(const struct held_names *names, uint32_t stack, const char *prefix);
