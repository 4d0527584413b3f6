/* A running process, seen through /proc. */
#include "process.h"

#include <allocbpf/error.h>
#include <allocbpf/units.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/openat2.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

/* The descriptors stay with this process, should its PID be used again. */
struct live_process {
    struct process_backend backend;
    int directory_fd, pagemap_fd, root_fd;
};

static bool is_gone(const struct process_backend *backend)
{
    char byte;

    /* Part of an entry is an error, which takes no lock; an address space that is gone is an empty
     * file. A read of unmapped memory would tell too, but takes the target's mmap lock to write. */
    return pread(((const struct live_process *)backend)->pagemap_fd, &byte, 1, 0) == 0;
}

static char *read_maps(const struct process_backend *backend)
{
    g_autofree char *maps = proc_read(backend->pid, "maps", NULL);

    /* It is empty once the first thread has exited, while others may still have the memory. */
    return !maps || !*maps || is_gone(backend) ? NULL : g_steal_pointer(&maps);
}

static int open_path(const struct process_backend *backend, const char *path, bool may_be_link)
{
    struct open_how how = {.flags = O_PATH | O_CLOEXEC | (may_be_link ? 0 : O_NOFOLLOW),
                           .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};

    return (int)syscall(SYS_openat2, ((const struct live_process *)backend)->root_fd, path, &how,
                        sizeof(how));
}

/* It needs CAP_SYS_ADMIN. */
static int open_mapped(const struct process_backend *backend, struct code_range range)
{
    g_autofree char *link =
        g_strdup_printf("map_files/%" PRIx64 "-%" PRIx64, range.start, range.start + range.size);

    return openat(((const struct live_process *)backend)->directory_fd, link, O_PATH | O_CLOEXEC);
}

/* The file `mem` copies each page twice. */
static size_t read_bulk(const struct process_backend *backend, uint64_t address, void *bytes,
                        size_t size)
{
    ssize_t count = process_vm_readv(backend->pid, &(struct iovec){bytes, size}, 1,
                                     &(struct iovec){GSIZE_TO_POINTER(address), size}, 1, 0);

    return count < 0 ? memory_prefix(&backend->memory, address, bytes, size).size : (size_t)count;
}

static void free_live(struct process_backend *backend)
{
    const struct live_process *live = (const struct live_process *)backend;
    const int fds[] = {live->directory_fd, backend->memory.fd, live->pagemap_fd, live->root_fd};

    for (size_t i = 0; i < G_N_ELEMENTS(fds); i++) {
        close_if_open(fds[i]);
    }
    g_free(backend);
}

struct process *process_open(pid_t pid, GError **error)
{
    static const struct process_ops ops = {is_gone,     read_maps, open_path,
                                           open_mapped, free_live, read_bulk};
    g_autofree char *directory = g_strdup_printf("/proc/%d", pid);
    struct live_process *live = g_new0(struct live_process, 1);
    struct process_backend *backend = &live->backend;

    live->directory_fd = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
    live->root_fd = openat(live->directory_fd, "root", O_PATH | O_DIRECTORY | O_CLOEXEC);
    live->pagemap_fd = openat(live->directory_fd, "pagemap", O_RDONLY | O_CLOEXEC);
    backend->memory = memory_in_file(openat(live->directory_fd, "mem", O_RDONLY | O_CLOEXEC));

    int cause = backend->memory.fd < 0 || live->pagemap_fd < 0 ? errno : 0;

    backend->ops = &ops;
    backend->memory.lowest = 1; /* null pointers are common, and not worth that lock */
    backend->pid = proc_process_of(pid);
    backend->own_pid = (pid_t)proc_status_number(pid, "NStgid");
    backend->uid = (uid_t)proc_status_number(pid, "Uid");
    backend->start_ns = clock_ns(CLOCK_BOOTTIME) - proc_age_ns(backend->pid);
    if (!cause && backend->pid && !is_gone(backend))
        return process_new(backend);
    free_live(backend);
    if (cause == EACCES || cause == EPERM)
        fail(error, ERROR_DENIED, "reading the memory of process %d is not permitted", pid);
    else
        fail(error, ERROR_FAILED,
             "there is no running process with PID %d.\n"
             "Check the number, or name the program with -n NAME.",
             pid);
    return NULL;
}
