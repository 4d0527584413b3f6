/* When snapshots are to be taken, for all of a recording's targets, and how they went. */
#pragma once

#include "config.h"
#include "control_file.h"
#include "memory_room.h"

struct snapshot_plan {
    int64_t counter;
    struct control_file file;    /* none without a path */
    bool has_first;              /* each target has a snapshot taken as it is armed */
    uint64_t requests;           /* for one now, so far */
    unsigned unwritten;          /* snapshots that have begun in the log, or will */
    bool has_served, has_failed; /* a request */
    struct event_sink sink;
    struct memory_gauge *gauge; /* from when the first target is armed */

    /* For what the user should know at once. */
    void (*say)(const char *text);
};

/* `times` must outlive the plan. */
void snapshot_plan_init(struct snapshot_plan *plan, const struct snapshot_times *times,
                        struct event_sink sink, void (*say)(const char *text));
void snapshot_plan_clear(struct snapshot_plan *plan);

/* Looks at the control file. */
void snapshot_plan_update(struct snapshot_plan *plan);

/* For each of a program's own full collections: whether it is to be dumped. */
bool snapshot_plan_count(struct snapshot_plan *plan);
