/* Finds every managed process, those that start later too. One thread looks and opens them, since
 * that takes a tenth of a second for each. */
#pragma once

#include "source_ops.h"

struct target;

struct watch_options {
    const struct record_config *config;
    source_list sources;
    const GPtrArray *names; /* with any, a process must have one of them */
    /* In GLib's default main context, once for each program of each process. The callee takes over
     * `target`, which is NULL if there is an `error`. */
    void (*on_target)(void *context, pid_t pid, struct target *target, const GError *error);
    void *context;
};

/* The caller owns the result. */
struct process_watch *process_watch_start(const struct watch_options *options);
void process_watch_free(struct process_watch *watch);
