/* The helpers that JIT code calls for a new object. They move the thread's pointer if it fits, and
 * leave it to the collector if not. */
#pragma once

#include "runtime.h"

/* Adds a PROBE_EXACT on each one's test of whether the object fits. `program` is that of the
 * runtime's own module. Returns false and sets `error` to the check that failed. */
bool coreclr_add_helper_probes(struct runtime *runtime, struct program *program, GError **error);
