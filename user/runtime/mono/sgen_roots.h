/* The roots that are registered with SGen: static fields, handles and the runtime's tables. */
#pragma once

#include "mono/layout.h"
#include "runtime.h"

/* `types` has the MonoType of each RuntimeType, which lead to the classes with static fields.
 * Returns false if some roots could not be read. */
bool sgen_add_roots(const struct mono_view *mono, uint64_t tables, const GArray *types,
                    const struct heap_sink *sink);
