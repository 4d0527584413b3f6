/* When snapshots are to be taken, for all of a recording's targets, and how they went. */
#pragma once

#include "control_file.h"
#include "memory_room.h"
#include "modes.h"

struct shot_plan {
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
void shot_plan_init(struct shot_plan *plan, const struct shot_times *times, struct event_sink sink,
                    void (*say)(const char *text));
void shot_plan_clear(struct shot_plan *plan);

/* Looks at the control file. */
void shot_plan_update(struct shot_plan *plan);

/* For each of a program's own full collections: whether it is to be dumped. */
bool shot_plan_count(struct shot_plan *plan);
