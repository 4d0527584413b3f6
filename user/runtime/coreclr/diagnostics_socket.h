/* Finding a .NET process's diagnostics socket, and connecting to it. */
#pragma once

#include "process/process.h"

/* Its path in the process's file system, or where it would be. The caller frees the result. */
char *diagnostics_socket_path(const struct process *process);

/* Never waits. Returns a descriptor that does not block, or -1 with errno set. */
int diagnostics_socket_connect(const struct process *process, const char *path);

/* Sets `error` from errno, with `alternative` at the end of its advice. Returns false. */
bool diagnostics_socket_fail(const struct process *process, const char *path,
                             const char *alternative, GError **error);
