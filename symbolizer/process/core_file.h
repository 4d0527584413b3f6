/* A process as an ELF core dump has it. What the dump leaves out is read from the files that it
 * names, unless their first bytes differ from those that it does have. */
#pragma once

#include "process.h"

#define MAX_CORE_NAME_BYTES 81

struct core_file {
    struct process *process;
    GArray *threads; /* struct thread_registers */
    pid_t pid;
    char command[MAX_CORE_NAME_BYTES], arguments[MAX_CORE_NAME_BYTES]; /* both may be cut */
    bool is_cut;

    /* The paths of the files that have been asked for so far, and were not there or were others. */
    GPtrArray *missing, *different;
};

bool core_file_is_one(int fd);

/* When it was written, since 1970. */
uint64_t core_file_time_ms(int fd);

/* Takes over `fd`. Files are looked for under `sysroot`, or with NULL where they were. The caller
 * owns the result. Returns NULL and sets `error` if it makes no sense. */
struct core_file *core_file_open(int fd, const char *sysroot, GError **error);
void core_file_free(struct core_file *core);
DEFINE_AUTOPTR(CoreFile, core_file)
