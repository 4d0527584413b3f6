/* Gives each of a process's monitors a number and a type. A runtime uses a dead object's monitor
 * again, which shows only if the type differs. */
#pragma once

#include "catalog.h"
#include "target.h"

struct monitor_ids;

/* `target` must outlive the result, which the caller owns. */
struct monitor_ids *monitor_ids_new(const struct target *target, struct catalog *catalog);
void monitor_ids_free(struct monitor_ids *ids);

/* The type and the lock, for a record of SCHED_CONTEND. */
struct event_wait monitor_ids_find(struct monitor_ids *ids, const struct sched_record *record);

/* Any monitor may have passed to another object. */
void monitor_ids_note_collection(struct monitor_ids *ids);
