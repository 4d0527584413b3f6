/* The fields of Mono's classes. What does not exist or cannot be read gives 0 or NULL. The caller
 * frees each name. */
#pragma once

#include "layout.h"

/* The instance field that holds an offset in an object, or in an element of an array of structs. */
char *mono_field_at(const struct mono_view *mono, uint64_t vtable, uint32_t offset);

/* From the start of an object. A property's name stands for its backing field. */
uint32_t mono_field_offset(const struct mono_view *mono, uint64_t vtable, const char *name);

/* From the address of each class's static fields to that class. The caller owns the result. */
GHashTable *mono_static_owners(const struct mono_view *mono);

/* "Shop.Feed.Changed", for an offset in those. */
char *mono_static_name(const struct mono_view *mono, uint64_t class, uint32_t offset);

/* Whether it is the array of a ConditionalWeakTable. */
bool mono_is_ephemeron_array(const struct mono_view *mono, uint64_t vtable);
