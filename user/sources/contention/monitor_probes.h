/* Where a wait for a monitor begins and ends. The subject is the monitor, which stays where it is
 * when its object moves. The context is the id of the thread that holds it, or 0. */
#pragma once

#include "contention_records.h"
#include "runtime.h"

#define SYNC_INDEX_MASK 0x7fffffff

/* What the finder leaves on .NET, whose probe gives no type. A monitor lies in a sync block. */
struct sync_table {
    uint64_t address;      /* of the global that points at the table of those and their objects */
    uint32_t index_offset; /* where a monitor has its row in that */
};

probe_finder monitor_find_in_coreclr, monitor_find_in_mono;
