/* Which container, pod and systemd unit a process is in. */
#pragma once

#include <glib.h>
#include <sys/types.h>

/* A container's short id or name in the text of its cgroups, or NULL. The caller frees it. */
char *container_in_cgroups(const char *cgroups);

/* That, or else the PID or mount namespace that sets it apart from us, as "pid:[4026532201]". NULL
 * if it is in our own container, or in none like us. The caller frees the result. */
char *container_of(pid_t pid);

typedef struct process_home ProcessHome;

/* Each may be NULL. */
struct process_home {
    char *container, *pod, *namespace, *unit;
};

/* From the text of its cgroups, and from the names of the kubelet's links in `log_folder`. The
 * caller clears the result. */
struct process_home home_in_cgroups(const char *cgroups, const char *log_folder);
struct process_home process_home_of(pid_t pid);
void process_home_clear(struct process_home *home);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ProcessHome, process_home_clear)
