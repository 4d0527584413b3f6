/* The probes that tell why a collection runs and what it leaves, and of compilations and throws. */
#pragma once

#include "guards.h"
#include "runtime.h"

/* Adds those that the runtime's uses need. Returns false and sets `error` to the check that failed.
 */
bool mono_add_notice_sites(struct runtime *runtime, struct program *program, const GArray *guards,
                           GError **error);

/* As runtime_ops.reason_of. */
const char *mono_reason_of(const struct runtime *runtime, uint64_t subject);
