/* Gives each of a process's monitors a number and a type. A runtime uses a dead object's monitor
 * again, which shows only if the type differs. */
#pragma once

#include "monitor_probes.h"
#include "source.h"

struct monitor_ids;

struct monitor_id {
    uint32_t type;
    uint64_t number;
};

/* The arguments must outlive the result, which the caller owns. */
struct monitor_ids *monitor_ids_new(const struct source_state *state,
                                    const struct sync_table *table);
void monitor_ids_free(struct monitor_ids *ids);

struct monitor_id monitor_ids_find(struct monitor_ids *ids, const struct wait_record *record);

/* Any monitor may have passed to another object. */
void monitor_ids_note_collection(struct monitor_ids *ids);
