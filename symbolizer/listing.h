/* What symbolizer_list_loaded has told, so that each call tells and reads only what is new. */
#pragma once

#include "managed.h"
#include "metadata/metadata.h"

struct listing {
    void (*found)(void *context, bool is_type, const char *name);
    void *context;
    GHashTable *names[2]; /* sets, by `is_type` */
    GHashTable *done;     /* a set of addresses in the target, of things that are never freed */
};

/* These take over the name, and return false if there is none. Only methods that stacks show are
 * told of. */
bool listing_add(struct listing *listing, bool is_type, char *name);
bool listing_add_method(struct listing *listing, struct code_info *code);

/* Every type of an assembly, loaded or not, unless it is the framework's. */
bool listing_add_own_types(struct listing *listing, const struct metadata *metadata);

bool listing_is_done_with(const struct listing *listing, uint64_t address);
void listing_be_done_with(struct listing *listing, uint64_t address);
