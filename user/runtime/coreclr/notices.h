/* The probes that tell why a collection runs and what it leaves, and of compilations and throws. */
#pragma once

#include "collector.h"

/* The runtime lists the functions behind the class library's methods, each beside its name. */
#define FCALL_FROM_NAME (-8)
#define QCALL_FROM_NAME 8

/* Adds those that the runtime's uses need. `program` is the runtime's own. Returns false and sets
 * `error` to the check that failed. */
bool coreclr_add_notice_sites(struct runtime *runtime, struct program *program,
                              const struct coreclr_collector *collector, GError **error);

/* As runtime_ops.reason_of. */
const char *coreclr_reason_of(const struct runtime *runtime, uint64_t subject);
