/* A thread that arms and disarms one target's allocation probes in intervals, within a budget. */
#pragma once

#include "alloc_records.h"
#include "uprobes.h"

#include <allocbpf/event.h>

struct pacer;

struct pacer_options {
    pid_t pid;
    struct probe_set *probes[GROUPS_PER_TARGET]; /* the pacer takes them over, also on failure */
    struct group_interval *intervals;            /* the BPF program's array */
    int costs_fd;
    unsigned first_group; /* the target's place in both */
    double overhead_percent;
    double trap_ns;
    bool are_links_quick;
};

/* Returns with every probe armed, or returns NULL and sets `error`. The caller owns the result. */
struct pacer *pacer_start(const struct pacer_options *options, GError **error);

/* No allocation is sampled after this returns. */
void pacer_stop(struct pacer *pacer);
void pacer_free(struct pacer *pacer);

/* Adds the intervals since the last call. */
void pacer_take_progress(struct pacer *pacer, struct event_progress *progress);

/* Whether arming an interval has failed for any reason but the target's exit. */
bool pacer_has_failed(struct pacer *pacer);
