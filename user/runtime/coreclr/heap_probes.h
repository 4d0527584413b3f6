/* What following objects needs from the runtime's code: their addresses when they are made, the
 * place where a collector can wait, and the globals that lead to its tables. */
#pragma once

#include "allocators.h"
#include "regions.h"
#include "x86/collector.h"

/* `program` is the runtime's own. Returns false and sets `error` to the check that failed. */
bool coreclr_add_heap_probes(struct runtime *runtime, struct program *program,
                             const struct coreclr_allocators *allocators,
                             const struct coreclr_collector *collector,
                             struct coreclr_regions *regions, GError **error);
