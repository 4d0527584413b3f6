/* A process: its memory, its mapped files and who it is. It is only ever read, and nothing that it
 * holds is trusted. */
#pragma once

#include "binary/elf_image.h"
#include "memory.h"
#include "proc.h"

#include <allocbpf/cpu.h>

struct mapping {
    struct code_range range;
    uint64_t offset, inode;
    bool is_executable;
    const char *path; /* "" for code that is in no file */
    const char *name; /* the end of the path */
};

/* An ELF file as the process has loaded it. It lives as long as the process object. */
struct module {
    struct elf_image *image;
    const char *path, *name;
    uint64_t bias; /* an address in the process, less the same address in the file */
};

/* A thread that stands still. */
struct thread_registers {
    uint64_t of[CPU_SAVED_REGISTERS];
};

/* Where all that is known of a process comes from: /proc for a live one. */
struct process_backend {
    const struct process_ops *ops;
    struct memory memory;
    pid_t pid, own_pid;
    uid_t uid;
    uint64_t start_ns; /* CLOCK_BOOTTIME */
};

struct process_ops {
    bool (*is_gone)(const struct process_backend *backend);
    /* As /proc/PID/maps, for the caller to free; NULL if the process is gone. */
    char *(*read_maps)(const struct process_backend *backend);
    /* With O_PATH, or -1: a file by its path in the process, and the one that is mapped there. */
    int (*open_path)(const struct process_backend *backend, const char *path, bool may_be_link);
    int (*open_mapped)(const struct process_backend *backend, struct code_range range);
    void (*free)(struct process_backend *backend);
    /* As the memory's `read`, but quicker for much. It may be NULL. */
    size_t (*read_bulk)(const struct process_backend *backend, uint64_t address, void *bytes,
                        size_t size);
};

/* The caller owns each result. The first takes over `backend`. The second opens a live process, and
 * returns NULL and sets `error` on failure. */
struct process *process_new(struct process_backend *backend);
struct process *process_open(pid_t pid, GError **error);
void process_free(struct process *process);
DEFINE_AUTOPTR(Process, process)

pid_t process_pid(const struct process *process);
/* Its PID as it sees it itself. */
pid_t process_own_pid(const struct process *process);
uid_t process_uid(const struct process *process);
uint64_t process_age_ns(const struct process *process);

/* The process has exited, or runs another program now. */
bool process_is_gone(const struct process *process);

/* It lives as long as the process object. */
const struct memory *process_memory(const struct process *process);

static inline struct memory_reader process_reader(const struct process *process)
{
    return (struct memory_reader){process_memory(process)};
}

/* As memory_copy. */
static inline bool process_read(const struct process *process, uint64_t address, void *bytes,
                                size_t size)
{
    return memory_copy(process_memory(process), address, bytes, size);
}

/* The same for megabytes, of a process that is held and so keeps its PID. Any thread may call it.
 */
bool process_read_bulk(const struct process *process, uint64_t address, void *bytes, size_t size);

/* A C string, fitted as a name (names.h), which the caller frees; NULL if it cannot be read. */
char *process_string(const struct process *process, uint64_t address);

/* Reads the list of mapped files again. Keeps the old one if the process is gone. */
void process_refresh(struct process *process);

/* It changes with each refresh. */
unsigned process_generation(const struct process *process);

/* The mapped files and all other code as struct mapping, valid until the next refresh. */
const GArray *process_mappings(const struct process *process);
const struct mapping *process_code_at(const struct process *process, uint64_t address);

/* All that it can write now, as a sorted array of struct code_range that the caller owns. */
GArray *process_writable_ranges(const struct process *process);

/* Whether its C library is musl, as on Alpine. */
bool process_has_musl(const struct process *process);

/* Opens the very file that is mapped, even if it was deleted or is in another mount namespace.
 * Returns -1 on failure. */
int process_open_mapping(const struct process *process, const struct mapping *mapping);

/* Opens `path` as the process would see it, if it is a plain file. Returns -1 and sets errno on
 * failure. */
int process_open_file(const struct process *process, const char *path, bool may_be_link);

/* The same for a file of any kind, with O_PATH. */
int process_open_path(const struct process *process, const char *path, bool may_be_link);

/* NULL if there is no such module. */
const struct module *process_module_at(struct process *process, uint64_t address);
const struct module *process_module_exporting(struct process *process, const char *symbol);
