/* Gives each lock of a process a number, which it keeps when a GC moves it. */
#pragma once

#include "monitor_probes.h"
#include "sched/thread_states.h"
#include "source.h"

struct lock_id {
    uint32_t type;
    uint64_t number;
};

/* Both arguments must outlive the result, which the caller owns. */
struct lock_ids *lock_ids_new(const struct source_state *state, const struct sync_table *table);
void lock_ids_free(struct lock_ids *ids);

/* Takes the records that every source gets. */
void lock_ids_note(struct lock_ids *ids, const struct record_header *record);

struct lock_id lock_ids_of_monitor(struct lock_ids *ids, const struct wait_record *record);

/* Of any other lock, or 0 without a mark. */
uint64_t lock_ids_of_mark(struct lock_ids *ids, const struct lock_wait *wait, uint64_t mark);
