/* The roots that are registered with SGen: static fields, handles and the runtime's tables. */
#pragma once

#include "mono/layout.h"
#include "runtime.h"

/* The address in the file of its tables of roots, or 0. */
uint64_t sgen_find_roots(struct program *program);

/* `types` has the MonoType of each RuntimeType, which lead to the classes with static fields. */
void sgen_add_roots(const struct mono_view *mono, uint64_t tables, const GArray *types,
                    const struct heap_sink *sink);
