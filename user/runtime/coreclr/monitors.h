/* Waits for monitors. A monitor lies in a sync block, which stays where it is when its object
 * moves. */
#pragma once

#include "runtime.h"

struct coreclr_monitors {
    uint64_t table; /* the global that points at the table of sync blocks and their objects */
    uint32_t index_offset; /* where a monitor has its row in that */
};

/* Returns false and sets `error` to the check that failed. */
bool coreclr_add_monitor_sites(struct runtime *runtime, struct program *program,
                               struct coreclr_monitors *monitors, GError **error);

/* As runtime_ops.type_of_monitor. */
uint64_t coreclr_type_of_monitor(const struct coreclr_monitors *monitors,
                                 const struct process *process, uint64_t monitor);
