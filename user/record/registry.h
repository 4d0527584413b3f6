/* Every process of a recording, for all sources. One that probes are armed in is added by the
 * recorder, and any other when a source first meets it. A process is its PID and start time, and
 * after an exec it is a new target. */
#pragma once

#include "source.h"

/* A process as the kernel has described it in a record. */
struct sighting {
    pid_t pid;
    uint64_t start_ns;    /* CLOCK_BOOTTIME */
    uint64_t stack_start; /* tells its programs apart; 0 in the middle of an exec, and at its end */
    const char *comm;
};

/* `context` must outlive the result, which the caller owns. */
struct registry *registry_new(const struct source_context *context);
void registry_free(struct registry *registry);

/* Takes over `target`, and gives it an index. Returns false and sets `error` if there is none. */
bool registry_add(struct registry *registry, struct target *target, GError **error);

/* That with an index, or NULL. */
struct target *registry_at(const struct registry *registry, unsigned index);

/* Names what is left, and frees the target. */
void registry_remove(struct registry *registry, struct target *target);

/* Opens the process if it is new. Returns NULL if it is not to be recorded. The target has no
 * `stacks` if it cannot be read, and lives until the next sighting of its PID or sweep. */
struct target *registry_meet(struct registry *registry, const struct sighting *sighting);

/* The stack of a target that was met, down to its leaf. */
uint32_t registry_unwind(struct registry *registry, struct target *target,
                         const struct stack_sample *sample, const char *thread_name,
                         uint64_t time_ns);

/* Tells what a target is. For one that was met, only at first and when more is known. */
void registry_announce(const struct registry *registry, struct target *target, uint64_t time_ns,
                       bool was_met);

/* Tells a thread's name, unless it is unchanged. With NULL, reads it if it has none. */
void registry_name_thread(const struct registry *registry, struct target *target, uint32_t tid,
                          const char *name, uint64_t time_ns);

/* Whether it has had so many stacks that it should begin again, as a new target. */
bool registry_is_outgrown(const struct registry *registry, const struct target *target);

/* Names what can be named by now, and removes those without an index that have ended, or all. */
void registry_sweep(struct registry *registry, bool is_last);
