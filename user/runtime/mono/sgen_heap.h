/* Reads SGen's marks and forwarding addresses, at the end of a GC. */
#pragma once

#include "runtime.h"

#define SGEN_OLD_GENERATION 1

/* Returns false and sets `error` to the check that failed. */
bool sgen_add_hold_probe(const struct runtime_code *code, GError **error);

/* As runtime_ops.check_liveness. */
bool sgen_check_liveness(struct runtime *runtime, const struct heap_moment *moment,
                         struct heap_object *objects, size_t count);
