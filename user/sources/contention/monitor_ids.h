/* Gives each of a process's monitors a number and a type. A runtime uses a dead object's monitor
 * again, which shows only if the type differs. */
#pragma once

#include "monitor_probes.h"
#include "source.h"

struct monitor_ids {
    const struct source_state *state;
    const struct sync_table *table;
    GHashTable *monitors; /* by address; it frees its values with g_free */
    uint64_t collections; /* from 1. After each, any monitor may have passed to another object */
    uint64_t last_number;
};

struct monitor_id {
    uint32_t type;
    uint64_t number;
};

struct monitor_id monitor_ids_find(struct monitor_ids *ids, const struct wait_record *record);
