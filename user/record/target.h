/* A process to record, with all that was found out about it before anything is armed. */
#pragma once

#include "runtime.h"

typedef struct target Target;

struct target {
    pid_t pid;
    char *name; /* as runtime_program_name */
    struct process *process;
    struct runtime *runtime;
    struct symbolizer *symbolizer;
    bool is_late;   /* launched, but not held at its start */
    unsigned index; /* below MAX_TARGETS, while it is being recorded */
};

/* The caller owns the result. Returns NULL and sets `error`: to ERROR_NO_RUNTIME if the process
 * has loaded none so far, and to ERROR_STARTING if it is too early for that one. */
struct target *target_open(pid_t pid, enum symbol_source symbols, GError **error);
void target_free(struct target *target);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Target, target_free)

/* The same, but gives a process that has only just started the time to load its runtime. */
struct target *target_await(pid_t pid, enum symbol_source symbols, GError **error);

/* A name for any process, as a target would have it. The caller frees the result. */
char *target_name_of(pid_t pid);
