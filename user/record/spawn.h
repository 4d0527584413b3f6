/* A command's process, made now and let go later, so that it can be traced from its very start. */
#pragma once

#include <glib.h>
#include <signal.h>
#include <stdbool.h>

struct spawn;

/* The user who ran sudo. */
struct caller {
    uid_t uid;
    gid_t gid;
};

/* Returns false unless we are root by way of sudo. */
bool caller_of_sudo(struct caller *caller);

/* The environment that we were started with. The caller frees it. */
char **caller_environment(void);

/* Forks a process that waits. It will run `argv` with `environment` and `signal_mask`, as the
 * caller of sudo if there is one. Should we die first, it runs the command all the same. Returns
 * NULL and sets `error` on failure. The caller owns the result; freeing it before spawn_release
 * cancels the command. */
struct spawn *spawn_prepare(char **argv, char **environment, const sigset_t *signal_mask,
                            GError **error);
void spawn_free(struct spawn *spawn);

pid_t spawn_pid(const struct spawn *spawn);
void spawn_release(struct spawn *spawn);

/* Once the process has ended: sets `error` and returns false if it never ran the command. */
bool spawn_check(const struct spawn *spawn, GError **error);
