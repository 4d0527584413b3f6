/* What the text files in /proc say about any process. */
#pragma once

#include <glib.h>
#include <stdint.h>
#include <sys/types.h>

/* The contents of /proc/PID/`file`, which the caller frees, or NULL. `size` may be NULL. */
char *proc_read(pid_t pid, const char *file, size_t *size);

/* Where that link points, or NULL; and the strings in "cmdline" or "environ". The caller frees. */
char *proc_link(pid_t pid, const char *file);
char **proc_strings(pid_t pid, const char *file);

/* The time since a process started; UINT64_MAX if it has ended. */
uint64_t proc_age_ns(pid_t pid);

/* When it started, in clock ticks since the machine did; 0 if it has ended. */
uint64_t proc_start_ticks(pid_t pid);

struct proc_state {
    uint64_t start_ticks, age_ns, stack_start, threads;
};

/* Those figures in one reading. It has no threads if it has ended. */
struct proc_state proc_state_of(pid_t pid);

/* The ids of its threads, as pid_t in an array that the caller owns. */
GArray *proc_threads(pid_t pid);

/* Where its first stack begins, which tells one program from the next; 0 if it has none. */
uint64_t proc_stack_start(pid_t pid);

/* Its arguments with spaces between them, which the caller frees. */
char *proc_command_line(pid_t pid);

/* The process that a thread belongs to, or 0. */
pid_t proc_process_of(pid_t tid);

/* The name of a process's executable, and of its entry assembly or else NULL. The caller frees. */
char *proc_executable_name(pid_t pid);
char *proc_assembly_name(pid_t pid);

/* A variable of the environment that the process started with, or NULL. The caller frees it. */
char *proc_variable(pid_t pid, const char *name);

/* The last number on the line of /proc/PID/status with that name, or 0. */
uint64_t proc_status_number(pid_t pid, const char *name);

/* What the machine has left without swapping; UINT64_MAX if that is not known. */
uint64_t proc_available_bytes(void);

/* Cuts the kernel's " (deleted)" off a path, in place. */
char *proc_trim_path(char *path);
