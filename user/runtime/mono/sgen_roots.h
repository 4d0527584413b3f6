/* The roots that are registered with SGen: static fields, handles and the runtime's tables. And its
 * finalizer queues. */
#pragma once

#include "finders.h"
#include "mono/layout.h"

struct sgen_roots;

/* The caller owns the result, which is NULL if some cannot be read. */
struct sgen_roots *sgen_roots_copy(const struct mono_view *mono, const struct sgen_tables *tables);
void sgen_roots_free(struct sgen_roots *roots);
DEFINE_AUTOPTR(SgenRoots, sgen_roots)

void sgen_roots_add(const struct sgen_roots *roots, const struct root_sink *sink);
