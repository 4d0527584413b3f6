/* Follows a launched command and its descendants, and holds each process at the moments when it
 * may have gained a runtime: after an exec, and after the dynamic loader has mapped libraries.
 *
 * The hold is a ptrace stop, which the kernel ends when we die. A process is let go once its
 * runtime is dealt with, since a runtime uses signals and should not wait for us at each. From then
 * on, a thread of its that is about to fork waits in a probe to be traced again, until it has
 * forked.
 *
 * Finding a runtime's probe points takes a tenth of a second, so that is done on another thread,
 * while the process is held and the caller's thread goes on serving all others. */
#pragma once

#include "source_ops.h"
#include "spawn.h"

struct target;
struct uprobes;

struct launch_options {
    struct spawn *spawn; /* not yet released; it must outlive the launch */
    struct uprobes *uprobes;
    const struct record_config *config; /* if they use no probes, nothing is held or traced */
    source_list sources;
    const char *name; /* picks among the processes; may be NULL */
    /* A process is being held, and has what the modes probe. It has run none of that code yet,
     * unless it `is_late`. The callee takes over `target`, which is NULL if there is an `error`. */
    void (*on_target)(void *context, pid_t pid, struct target *target, const GError *error);
    /* The command has ended: with its exit code, or 128 + N by signal N. */
    void (*on_exit)(void *context, int code);
    void *context;
};

/* Releases the spawn, unless it returns NULL and sets `error`. The caller owns the result, and
 * makes all calls from one thread, which is the tracer and runs GLib's default main context. */
struct launch *launch_start(const struct launch_options *options, GError **error);
void launch_free(struct launch *launch);
DEFINE_AUTOPTR(Launch, launch)

/* Call it at each SIGCHLD. */
void launch_serve(struct launch *launch);

/* Whether a process may have been started without being held at all. */
bool launch_has_missed_fork(const struct launch *launch);

/* Holds no more processes, but still reports the command's end. */
void launch_let_go(struct launch *launch);
