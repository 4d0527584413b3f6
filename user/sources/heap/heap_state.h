/* What the two ways to take a heap snapshot share: which are due, and writing them. */
#pragma once

#include "control_file.h"
#include "gc/heap_holder.h"
#include "memory_room.h"
#include "snapshot.h"

/* For all of a recording's targets. */
struct snapshot_plan {
    int64_t counter;
    struct control_file file; /* none without a path */
    struct memory_bpf *gauge; /* from when the first target is armed */
};

/* All zeros when none is. */
struct snapshots_due {
    bool is_asked; /* for one that has not begun */
    bool has_said_wait;
    unsigned owed; /* for the counter */
    unsigned empty_streams, queued_ticks;
};

struct heap_state {
    struct source_state base;
    struct snapshot_plan *plan;
    struct heap_holder holder;
    bool is_armed;

    uint64_t requests; /* the source's, as far as they are known here */
    struct snapshots_due due;
    char *refusal; /* the last, so as not to repeat it */

    struct snapshot *written; /* or NULL */
    guint write_source;
};

/* Looks at the control file. */
void heap_update_plan(struct heap_state *state);

/* For each of a program's own full GCs: whether it is to have a snapshot. */
bool heap_count_full_gc(struct heap_state *state);

void heap_note_requests(struct heap_state *state);

/* Limits `snapshot` to its share of the memory that we have left. */
void heap_set_budget(const struct heap_state *state, struct snapshot *snapshot);

/* Takes over `snapshot`, and writes it bit by bit from the main loop. */
void heap_begin_to_write(struct heap_state *state, struct snapshot *snapshot, bool was_asked);
void heap_write_the_rest(struct heap_state *state);

/* These drop every snapshot that is due, and say why. */
G_GNUC_PRINTF(2, 3)
void heap_give_up(struct heap_state *state, const char *format, ...);
void heap_refuse_as_too_big(struct heap_state *state, const struct snapshot *snapshot);
