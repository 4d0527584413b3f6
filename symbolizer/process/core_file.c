#include "core_file.h"

#include <allocbpf/error.h>
#include <allocbpf/units.h>
#include <elf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/openat2.h>
#include <sys/procfs.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#define MAX_SEGMENTS 1000000
#define MAX_NOTE_BYTES (64 * MIB)
#define COMPARED_BYTES 1024 /* ELF has its build id there, and PE its time stamp */
#define PAGE_BYTES 4096
#define NOT_OPENED (-2)

/* A range of the process's memory, and where it is in the dump or in a file. */
struct extent {
    struct code_range range;
    uint64_t offset;
    struct mapped_file *file;
    bool is_data;
};

struct mapped_file {
    char *path;
    uint64_t number;
    uint64_t start; /* where its first byte is mapped, or 0 */
    int fd;
    uint64_t size;
};

struct core {
    struct process_backend backend;
    struct core_file public;
    int root_fd;
    GArray *loads, *mappings; /* struct extent, sorted */
    GHashTable *files;        /* by path */
};

static struct core *core_of(const struct memory *memory)
{
    return (struct core *)((const char *)memory - offsetof(struct core, backend.memory));
}

/* Up to the first byte that the dump lacks. */
static size_t read_dumped(const struct core *core, uint64_t address, void *bytes, size_t size)
{
    const struct extent *load = code_ranges_find(core->loads, address);
    uint64_t offset = load ? address - load->range.start : 0;
    ssize_t count =
        load ? pread(core->backend.memory.fd, bytes, at_most(size, load->range.size - offset),
                     (off_t)(load->offset + offset))
             : 0;

    return (size_t)MAX(count, 0);
}

static bool is_another(const struct core *core, const struct mapped_file *file)
{
    uint8_t dumped[COMPARED_BYTES], stored[COMPARED_BYTES] = {0};
    size_t size = file->start ? read_dumped(core, file->start, dumped, sizeof(dumped)) : 0;

    return pread(file->fd, stored, size, 0) < 0 || memcmp(dumped, stored, size) != 0;
}

static int open_path(const struct process_backend *backend, const char *path,
                     bool may_be_link G_GNUC_UNUSED)
{
    struct open_how how = {.flags = O_PATH | O_CLOEXEC,
                           .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};

    return (int)syscall(SYS_openat2, ((const struct core *)backend)->root_fd, path, &how,
                        sizeof(how));
}

/* -1 if it cannot be used. */
static int fd_of(struct core *core, struct mapped_file *file)
{
    struct stat status = {0};

    if (file->fd != NOT_OPENED)
        return file->fd;
    file->fd = process_open_file(core->public.process, file->path, true);
    if (file->fd < 0)
        file->fd = process_open_file(core->public.process, strrchr(file->path, '/'), true);
    if (file->fd < 0) {
        g_ptr_array_add(core->public.missing, file->path);
    } else if (fstat(file->fd, &status) || is_another(core, file)) {
        g_ptr_array_add(core->public.different, file->path);
        close(file->fd);
        file->fd = -1;
    }
    file->size = (uint64_t)status.st_size;
    return file->fd;
}

/* A page at a time, since the dump may have the next. The end of a file's last page is zeros. */
static size_t read_stored(struct core *core, uint64_t address, void *bytes, size_t size)
{
    const struct extent *mapping = code_ranges_find(core->mappings, address);
    uint64_t offset = mapping ? mapping->offset + (address - mapping->range.start) : 0;

    if (!mapping || fd_of(core, mapping->file) < 0 ||
        offset / PAGE_BYTES * PAGE_BYTES >= mapping->file->size)
        return 0;
    size = at_most(size, PAGE_BYTES - address % PAGE_BYTES);
    return pread(mapping->file->fd, memset(bytes, 0, size), size, (off_t)offset) < 0 ? 0 : size;
}

static size_t read_memory(const struct memory *memory, uint64_t address, void *bytes, size_t size)
{
    struct core *core = core_of(memory);
    size_t done = 0;

    for (size_t part = 1; part && done < size; done += part)
        part = code_ranges_find(core->loads, address + done)
                   ? read_dumped(core, address + done, (char *)bytes + done, size - done)
                   : read_stored(core, address + done, (char *)bytes + done, size - done);
    return done;
}

/* The heap is in no file, so this opens none and any thread may call it. */
static size_t read_bulk(const struct process_backend *backend, uint64_t address, void *bytes,
                        size_t size)
{
    size_t done = 0;

    for (size_t part = 1; part && done < size; done += part)
        part = read_dumped((const struct core *)backend, address + done, (char *)bytes + done,
                           size - done);
    return done;
}

static bool is_gone(const struct process_backend *backend G_GNUC_UNUSED)
{
    return false;
}

/* What a dump leaves out may be code. The file's own headers tell later. */
static char *read_maps(const struct process_backend *backend)
{
    const struct core *core = (const struct core *)backend;
    const GArray *mappings = core->mappings;
    GString *text = g_string_new(NULL);

    for (guint i = 0; i < mappings->len; i++) {
        const struct extent *mapping = &g_array_index(mappings, struct extent, i);
        const struct extent *load = code_ranges_find(core->loads, mapping->range.start);

        g_string_append_printf(text,
                               "%" PRIx64 "-%" PRIx64 " r-%cp %" PRIx64 " 0:0 %" PRIu64 " %s\n",
                               mapping->range.start, mapping->range.start + mapping->range.size,
                               load && load->is_data ? '-' : 'x', mapping->offset,
                               mapping->file->number, mapping->file->path);
    }
    return g_string_free(text, false);
}

static int open_mapped(const struct process_backend *backend, struct code_range range)
{
    struct core *core = (struct core *)backend;
    const struct extent *mapping = code_ranges_find(core->mappings, range.start);

    return mapping && fd_of(core, mapping->file) >= 0 ? dup(mapping->file->fd) : -1;
}

static void free_file(void *pointer)
{
    struct mapped_file *file = pointer;

    close_if_open(file->fd);
    g_free(file->path);
    g_free(file);
}

static void free_core(struct process_backend *backend)
{
    struct core *core = (struct core *)backend;

    close(backend->memory.fd);
    close_if_open(core->root_fd);
    g_array_unref(core->loads);
    g_array_unref(core->mappings);
    g_hash_table_unref(core->files);
    g_array_unref(core->public.threads);
    g_ptr_array_unref(core->public.missing);
    g_ptr_array_unref(core->public.different);
    g_free(core);
}

static void add_mapping(struct core *core, struct extent mapping, const char *path)
{
    g_autofree char *own = proc_trim_path(g_strdup(path));

    if (own[0] != '/' || strchr(own, '\n') || strlen(own) >= PATH_MAX ||
        g_str_has_prefix(own, "/memfd:") || g_str_has_prefix(own, "/dev/"))
        return;
    mapping.file = g_hash_table_lookup(core->files, own);
    if (!mapping.file) {
        mapping.file =
            g_memdup2(&(struct mapped_file){g_steal_pointer(&own),
                                            g_hash_table_size(core->files) + 1, .fd = NOT_OPENED},
                      sizeof(struct mapped_file));
        g_hash_table_insert(core->files, mapping.file->path, mapping.file);
    }
    if (!mapping.offset && !mapping.file->start)
        mapping.file->start = mapping.range.start;
    g_array_append_val(core->mappings, mapping);
}

/* A count and a page's size, then each one's start, end and offset in pages, and then the paths. */
static void read_mappings(struct core *core, struct cursor note)
{
    uint64_t count = at_most(cursor_uint(&note, 8), MAX_SEGMENTS), unit = cursor_uint(&note, 8);
    struct cursor ranges = cursor_part(&note, 3 * sizeof(uint64_t) * count);

    while (cursor_left(&ranges) && !note.failed && core->mappings->len < MAX_SEGMENTS) {
        uint64_t start = cursor_uint(&ranges, 8), end = cursor_uint(&ranges, 8);
        struct extent mapping = {{start, end - start}, cursor_uint(&ranges, 8) * unit};

        add_mapping(core, mapping, cursor_string(&note));
    }
}

static void read_note(struct core *core, uint64_t type, struct cursor note)
{
    struct core_file *public = &core->public;
    struct elf_prstatus status;
    struct elf_prpsinfo info;

    _Static_assert(sizeof(status.pr_reg) == sizeof(struct thread_registers), "as ptrace has them");
    if (type == NT_FILE) {
        read_mappings(core, note);
    } else if (type == NT_PRSTATUS && note.size >= sizeof(status)) {
        memcpy(&status, note.bytes, sizeof(status));
        g_array_append_vals(public->threads, status.pr_reg, 1);
    } else if (type == NT_PRPSINFO && note.size >= sizeof(info)) {
        memcpy(&info, note.bytes, sizeof(info));
        public->pid = info.pr_pid;
        memcpy(public->command, info.pr_fname, sizeof(info.pr_fname));
        memcpy(public->arguments, info.pr_psargs, sizeof(info.pr_psargs));
    }
}

static void read_notes(struct core *core, struct memory_reader *file, const Elf64_Phdr *segment)
{
    g_autofree void *bytes = memory_array(file, segment->p_offset, segment->p_filesz, 1);
    struct cursor notes = cursor_over(bytes, bytes ? segment->p_filesz : 0);

    while (cursor_left(&notes) >= sizeof(Elf64_Nhdr) && !notes.failed) {
        uint64_t name_bytes = cursor_uint(&notes, 4), size = cursor_uint(&notes, 4);
        uint64_t type = cursor_uint(&notes, 4);

        cursor_take(&notes, (name_bytes + 3) / 4 * 4);

        struct cursor note = cursor_part(&notes, size);

        if (!notes.failed)
            read_note(core, type, note);
        cursor_take(&notes, -size % 4);
    }
}

static bool read_header(int fd, Elf64_Ehdr *header)
{
    const struct memory file = memory_in_file(fd);

    return memory_copy(&file, 0, header, sizeof(*header)) &&
           !memcmp(header->e_ident, ELFMAG, SELFMAG) && header->e_type == ET_CORE;
}

static bool read_segments(struct core *core, GError **error)
{
    const struct memory memory = memory_in_file(core->backend.memory.fd);
    struct memory_reader file = {&memory};
    uint64_t size = (uint64_t)lseek(memory.fd, 0, SEEK_END), note_bytes = 0;
    Elf64_Ehdr header;

    if (!read_header(memory.fd, &header) || header.e_ident[EI_CLASS] != ELFCLASS64 ||
        header.e_machine != CPU_ELF_MACHINE)
        return fail(error, ERROR_FAILED,
                    "it is not of a 64-bit process on " CPU_NAME ".\nOpen it with dotnet-dump.");

    uint64_t count = header.e_phnum == PN_XNUM
                         ? memory_field(&file, header.e_shoff, offsetof(Elf64_Shdr, sh_info), 4)
                         : header.e_phnum;
    g_autofree Elf64_Phdr *segments =
        memory_array(&file, header.e_phoff, at_most(count, MAX_SEGMENTS), sizeof(*segments));

    for (uint64_t i = 0; segments && i < at_most(count, MAX_SEGMENTS); i++) {
        const Elf64_Phdr *segment = &segments[i];

        core->public.is_cut |= segment->p_filesz > size - MIN(segment->p_offset, size);
        if (segment->p_type == PT_LOAD && segment->p_filesz)
            g_array_append_vals(core->loads,
                                &(struct extent){{segment->p_vaddr, segment->p_filesz},
                                                 segment->p_offset,
                                                 .is_data = !(segment->p_flags & PF_X)},
                                1);
        else if (segment->p_type == PT_NOTE &&
                 (note_bytes += at_most(segment->p_filesz, size)) <= MAX_NOTE_BYTES)
            read_notes(core, &file, segment);
    }
    code_ranges_sort(core->loads);
    code_ranges_sort(core->mappings);
    return (core->mappings->len && core->public.threads->len) ||
           fail(error, ERROR_FAILED,
                "it is %s, and lacks its list of threads or of files.\nCopy it again, or take "
                "another.",
                core->public.is_cut || file.failed ? "cut short" : "damaged");
}

bool core_file_is_one(int fd)
{
    return read_header(fd, &(Elf64_Ehdr){0});
}

uint64_t core_file_time_ms(int fd)
{
    struct stat status = {0};

    fstat(fd, &status);
    return (uint64_t)status.st_mtim.tv_sec * 1000 + (uint64_t)status.st_mtim.tv_nsec / NS_PER_MS;
}

struct core_file *core_file_open(int fd, const char *sysroot, GError **error)
{
    static const struct process_ops ops = {is_gone,     read_maps, open_path,
                                           open_mapped, free_core, read_bulk};
    struct core *core = g_new(struct core, 1);

    *core = (struct core){{&ops, {read_memory, fd, 1}},
                          {.threads = g_array_new(false, false, sizeof(struct thread_registers)),
                           .missing = g_ptr_array_new(),
                           .different = g_ptr_array_new()},
                          open(sysroot ? sysroot : "/", O_PATH | O_DIRECTORY | O_CLOEXEC),
                          g_array_new(false, false, sizeof(struct extent)),
                          g_array_new(false, false, sizeof(struct extent)),
                          g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_file)};
    if (core->root_fd < 0)
        fail(error, ERROR_FAILED, "%s is not a folder.\nGive --sysroot the one with its binaries.",
             sysroot);
    if (core->root_fd < 0 || !read_segments(core, error)) {
        free_core(&core->backend);
        return NULL;
    }
    core->public.process = process_new(&core->backend);
    return &core->public;
}

void core_file_free(struct core_file *core)
{
    if (core)
        process_free(core->process);
}
