/* Which container a process is in. */
#pragma once

#include <sys/types.h>

/* A container's short id or name in the text of its cgroups, or NULL. The caller frees it. */
char *container_in_cgroups(const char *cgroups);

/* That, or else the PID or mount namespace that sets it apart from us, as "pid:[4026532201]". NULL
 * if it is in our own container, or in none like us. The caller frees the result. */
char *container_of(pid_t pid);
