/* The methods that Mono has compiled, and the types that it has loaded. */
#pragma once

#include "layout.h"
#include "listing.h"

/* As managed_ops.list_loaded, but for precompiled code. The caller keeps `listed_files`, a set of
 * strings that it frees, from one call to the next. */
bool mono_list_loaded(const struct mono_view *mono, GHashTable *listed_files,
                      struct listing *listing);
