#include "process.h"

#include "names.h"

#include <allocbpf/units.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#define VDSO "[vdso]"
#define MAX_VDSO_BYTES (64 * KIB)
#define READ_FLAGS (O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY)

struct process {
    struct process_backend *backend;
    GArray *mappings;        /* struct mapping */
    GHashTable *modules;     /* "START INODE" -> struct module, or NULL for what is no ELF code */
    GHashTable *other_files; /* a set of "INODE PATH": a JIT maps one such thousands of times */
    GStringChunk *paths;
    unsigned generation;
};

static void module_free(void *module)
{
    if (module)
        elf_image_free(((struct module *)module)->image);
    g_free(module);
}

struct process *process_new(struct process_backend *backend)
{
    struct process *process = g_new0(struct process, 1);

    process->backend = backend;
    process->mappings = g_array_new(false, false, sizeof(struct mapping));
    process->modules = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, module_free);
    process->other_files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    process->paths = g_string_chunk_new(4096);
    process_refresh(process);
    return process;
}

void process_free(struct process *process)
{
    if (!process)
        return;

    process->backend->ops->free(process->backend);
    g_hash_table_unref(process->modules);
    g_hash_table_unref(process->other_files);
    g_array_unref(process->mappings);
    g_string_chunk_free(process->paths);
    g_free(process);
}

pid_t process_pid(const struct process *process)
{
    return process->backend->pid;
}

pid_t process_own_pid(const struct process *process)
{
    return process->backend->own_pid ? process->backend->own_pid : process->backend->pid;
}

uid_t process_uid(const struct process *process)
{
    return process->backend->uid;
}

uint64_t process_age_ns(const struct process *process)
{
    return clock_ns(CLOCK_BOOTTIME) - process->backend->start_ns;
}

bool process_is_gone(const struct process *process)
{
    return process->backend->ops->is_gone(process->backend);
}

const struct memory *process_memory(const struct process *process)
{
    return &process->backend->memory;
}

bool process_read_bulk(const struct process *process, uint64_t address, void *bytes, size_t size)
{
    const struct process_backend *backend = process->backend;

    return backend->ops->read_bulk ? backend->ops->read_bulk(backend, address, bytes, size) == size
                                   : process_read(process, address, bytes, size);
}

char *process_string(const struct process *process, uint64_t address)
{
    return name_fit(memory_string(&(struct memory_reader){process_memory(process)}, address));
}

/* A line is "START-END PERMISSIONS OFFSET DEVICE INODE PATH". */
static void add_mapping(struct process *process, char *line)
{
    g_auto(GStrv) fields = g_strsplit(line, " ", 6);
    char *end = NULL;

    if (g_strv_length(fields) < 6)
        return;
    if (g_strchug(fields[5])[0] != '/' && strcmp(fields[5], VDSO) != 0)
        fields[5][0] = '\0';

    struct mapping mapping = {
        .range.start = g_ascii_strtoull(fields[0], &end, 16),
        .is_executable = strchr(fields[1], 'x') != NULL,
        .offset = g_ascii_strtoull(fields[2], NULL, 16),
        .inode = g_ascii_strtoull(fields[4], NULL, 10),
        .path = g_string_chunk_insert_const(process->paths, proc_trim_path(fields[5])),
    };

    mapping.name = mapping.path[0] == '/' ? strrchr(mapping.path, '/') + 1 : mapping.path;
    mapping.range.size = g_ascii_strtoull(end + (*end == '-'), NULL, 16) - mapping.range.start;
    g_array_append_val(process->mappings, mapping);
}

void process_refresh(struct process *process)
{
    g_autofree char *maps = process->backend->ops->read_maps(process->backend);
    char *rest = maps;

    if (!maps)
        return;
    g_array_set_size(process->mappings, 0);
    process->generation++;
    while (rest) {
        char *line = strsep(&rest, "\n");

        if (strchr(line, '/') || strstr(line, "xp "))
            add_mapping(process, line);
    }
}

GArray *process_writable_ranges(const struct process *process)
{
    GArray *ranges = g_array_new(false, false, sizeof(struct code_range));
    g_autofree char *text = process->backend->ops->read_maps(process->backend);

    for (char *lines = text, *rest; lines;) {
        uint64_t start = g_ascii_strtoull(strsep(&lines, "\n"), &rest, 16);
        uint64_t end = *rest == '-' ? g_ascii_strtoull(rest + 1, &rest, 16) : 0;

        if (end > start && !strncmp(rest, " rw", 3))
            g_array_append_vals(ranges, &(struct code_range){start, end - start}, 1);
    }
    return ranges;
}

unsigned process_generation(const struct process *process)
{
    return process->generation;
}

const struct mapping *process_code_at(const struct process *process, uint64_t address)
{
    const struct mapping *mapping = code_ranges_find(process->mappings, address);

    return mapping && mapping->is_executable ? mapping : NULL;
}

bool process_has_musl(const struct process *process)
{
    for (guint i = 0; i < process->mappings->len; i++) {
        const struct mapping *mapping = &g_array_index(process->mappings, struct mapping, i);

        if (g_str_has_prefix(mapping->name, "ld-musl-") || strstr(mapping->path, "-musl/libc.so"))
            return true;
    }
    return false;
}

const GArray *process_mappings(const struct process *process)
{
    return process->mappings;
}

/* Such a file passes for a plain one, and reading it can take what it holds, as from /proc/kmsg. */
static bool is_kernels_own(int fd)
{
    struct statfs system;

    return fstatfs(fd, &system) || system.f_type == PROC_SUPER_MAGIC ||
           system.f_type == SYSFS_MAGIC || system.f_type == DEBUGFS_MAGIC ||
           system.f_type == TRACEFS_MAGIC;
}

/* Opening a device can have effects, so a file is first opened as a path and looked at. */
static int reopen_if_regular(int path_fd)
{
    struct stat status;
    int fd = -1, cause = EINVAL;

    if (path_fd < 0)
        return -1;
    if (!fstat(path_fd, &status) && S_ISREG(status.st_mode) && !is_kernels_own(path_fd)) {
        g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", path_fd);

        fd = open(path, READ_FLAGS);
        cause = errno;
    }
    close(path_fd);
    errno = cause;
    return fd;
}

int process_open_path(const struct process *process, const char *path, bool may_be_link)
{
    return process->backend->ops->open_path(process->backend, path, may_be_link);
}

int process_open_file(const struct process *process, const char *path, bool may_be_link)
{
    return reopen_if_regular(process_open_path(process, path, may_be_link));
}

/* The kernel's own library is in no file, so one is made of it. */
static int copy_vdso(const struct process *process, struct code_range range)
{
    size_t size = MIN(range.size, MAX_VDSO_BYTES);
    g_autofree void *bytes = g_malloc(size);
    int fd =
        process_read(process, range.start, bytes, size) ? memfd_create("vdso", MFD_CLOEXEC) : -1;

    if (fd < 0 || write(fd, bytes, size) == (ssize_t)size)
        return fd;
    close(fd);
    return -1;
}

int process_open_mapping(const struct process *process, const struct mapping *mapping)
{
    if (mapping->path[0] != '/')
        return mapping->path[0] ? copy_vdso(process, mapping->range) : -1;

    int fd =
        reopen_if_regular(process->backend->ops->open_mapped(process->backend, mapping->range));
    struct stat status;

    if (fd >= 0)
        return fd;
    /* The path may be another file by now. */
    fd = process_open_file(process, mapping->path, false);
    if (fd >= 0 && (fstat(fd, &status) || status.st_ino != mapping->inode)) {
        close(fd);
        return -1;
    }
    return fd;
}

static struct module *load_module(struct process *process, const struct mapping *mapping)
{
    g_autofree char *file = g_strdup_printf("%" PRIu64 " %s", mapping->inode, mapping->path);
    int fd = g_hash_table_contains(process->other_files, file)
                 ? -1
                 : process_open_mapping(process, mapping);
    g_autoptr(ElfImage) image = fd < 0 ? NULL : elf_image_open(fd);
    uint64_t address = 0;

    if (fd >= 0 && !image)
        g_hash_table_add(process->other_files, g_steal_pointer(&file));
    if (!image || !elf_image_code_address_of(image, mapping->offset, &address))
        return NULL;

    const struct module module = {g_steal_pointer(&image), mapping->path,
                                  mapping->path[0] == '/' ? mapping->name : "linux-vdso.so.1",
                                  mapping->range.start - address};

    return g_memdup2(&module, sizeof(module));
}

static const struct module *module_of(struct process *process, const struct mapping *mapping)
{
    if (!mapping || !mapping->is_executable || !mapping->path[0])
        return NULL;

    /* A mapping that is split keeps the distance between its addresses and its offsets. */
    g_autofree char *key = g_strdup_printf("%" PRIx64 " %" PRIu64,
                                           mapping->range.start - mapping->offset, mapping->inode);
    void *module = NULL;

    if (!g_hash_table_lookup_extended(process->modules, key, NULL, &module)) {
        module = load_module(process, mapping);
        g_hash_table_insert(process->modules, g_steal_pointer(&key), module);
    }
    return module;
}

const struct module *process_module_at(struct process *process, uint64_t address)
{
    return module_of(process, code_ranges_find(process->mappings, address));
}

const struct module *process_module_exporting(struct process *process, const char *symbol)
{
    for (guint i = 0; i < process->mappings->len; i++) {
        const struct module *module =
            module_of(process, &g_array_index(process->mappings, struct mapping, i));

        if (module && elf_image_export(module->image, symbol))
            return module;
    }
    return NULL;
}
