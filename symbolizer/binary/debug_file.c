#include "debug_file.h"

#include "symbol_table.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <unistd.h>
#include <zlib.h>

#define DEBUG_ROOT "/usr/lib/debug"
#define MAX_BUILD_ID_BYTES 64

struct search {
    const struct process *process;
    const char *id; /* that the file must have; if it is "", then that checksum */
    GElf_Word checksum;
    Elf *found;
    char *folder; /* where it was found */
};

static char *in_hex(const uint8_t *bytes, size_t size)
{
    GString *text = g_string_new(NULL);

    for (size_t i = 0; i < MIN(size, MAX_BUILD_ID_BYTES); i++)
        g_string_append_printf(text, "%02x", bytes[i]);
    return g_string_free(text, false);
}

char *elf_build_id(Elf *elf)
{
    const void *bytes = NULL;
    ssize_t size = dwelf_elf_gnu_build_id(elf, &bytes);

    return in_hex(bytes, (size_t)MAX(size, 0));
}

static bool has_dwarf(Elf *elf)
{
    return elf && elf_section_named(elf, ".debug_info");
}

/* The symbols of another build would give wrong names. */
static bool is_wanted(const struct search *search, Elf *debug)
{
    g_autofree char *id = elf_build_id(debug);
    size_t size = 0;
    const char *bytes = elf_rawfile(debug, &size);

    if (*search->id)
        return bytes && !strcmp(search->id, id);
    return bytes && crc32_z(0, (const Bytef *)bytes, size) == search->checksum;
}

/* Takes over `fd`, which may be -1. */
static void try_file(struct search *search, int fd, const char *path)
{
    if (fd < 0)
        return;

    Elf *debug = mapped_elf_begin(fd);

    if (debug && is_wanted(search, debug) && !elf_cntl(debug, ELF_C_FDDONE)) {
        search->found = debug;
        search->folder = g_path_get_dirname(path);
    } else {
        elf_end(debug);
    }
    close(fd);
}

/* `paths` ends with NULL. */
static void find_file(struct search *search, char **paths)
{
    g_autofree char *id_path = *search->id ? g_strdup_printf(DEBUG_ROOT "/.build-id/%.2s/%s.debug",
                                                             search->id, search->id + 2)
                                           : NULL;

    if (id_path)
        try_file(search, process_open_file(search->process, id_path, true), id_path);
    for (; *paths && !search->found; paths++)
        try_file(search, process_open_file(search->process, *paths, true), *paths);
    /* A container seldom has debug files, and its host may. The path holds only digits of the
     * file's. */
    if (id_path && !search->found)
        try_file(search, open(id_path, O_RDONLY | O_CLOEXEC | O_NONBLOCK), id_path);
}

static void find_debug_file(struct search *search, Elf *elf, const char *folder)
{
    const char *link = dwelf_elf_gnu_debuglink(elf, &search->checksum);
    const char *const places[][2] = {{folder, ""}, {folder, ".debug"}, {DEBUG_ROOT, folder}};
    g_auto(GStrv) paths = g_new0(char *, G_N_ELEMENTS(places) + 1);

    for (size_t i = 0; link && i < G_N_ELEMENTS(places); i++)
        paths[i] = g_build_filename(places[i][0], places[i][1], link, NULL);
    find_file(search, paths);
}

/* The link is a path, which may start from the folder of the file that holds it, and a build id. */
static Elf *find_shared_file(const struct process *process, Elf *elf, const char *folder)
{
    const Elf_Data *data = elf_rawdata(elf_section_named(elf, ".gnu_debugaltlink"), NULL);
    struct cursor link = data ? cursor_over(data->d_buf, data->d_size) : (struct cursor){0};
    const char *name = cursor_string(&link);
    size_t id_size = cursor_left(&link);

    if (!id_size)
        return NULL;

    g_autofree char *id = in_hex(cursor_take(&link, id_size), id_size);
    g_autofree char *path = g_build_filename(*name == '/' ? "/" : folder, name, NULL);
    struct search search = {process, id};

    find_file(&search, (char *[]){path, NULL});
    g_free(search.folder);
    return search.found;
}

static void free_files(void *data)
{
    struct debug_files *files = data;

    elf_end(files->dwarf);
    elf_end(files->shared);
    g_free(files);
}

void debug_file_load(const struct process *process, const struct module *module)
{
    HOLD_ELF_LOCK;
    struct elf_image *image = module->image;

    if (g_datalist_get_data(elf_image_memos(image), "debug files"))
        return;

    Elf *elf = elf_image_elf(image);
    struct symbol_table *symbols = elf_image_symbols(image);
    struct debug_files *files = g_new0(struct debug_files, 1);
    g_autofree char *id = elf_build_id(elf), *folder = g_path_get_dirname(module->path);
    struct search search = {process, id};

    g_datalist_set_data_full(elf_image_memos(image), "debug files", files, free_files);
    if (symbols->is_stripped || !has_dwarf(elf))
        find_debug_file(&search, elf, folder);
    if (search.found && symbols->is_stripped)
        symbol_table_add(symbols, search.found);
    /* The C library is in every stack and its DWARF takes 10 MB, for lines that nobody changes. */
    if (has_dwarf(search.found) && !elf_image_export(image, "gnu_get_libc_version"))
        files->dwarf = search.found;
    else
        elf_end(search.found);
    files->shared = files->dwarf ? find_shared_file(process, files->dwarf, search.folder)
                                 : find_shared_file(process, elf, folder);
    g_free(search.folder);
    if (files->dwarf)
        mapped_elf_release_pages(files->dwarf);
}

struct debug_files debug_files_of(struct elf_image *image)
{
    const struct debug_files *found = g_datalist_get_data(elf_image_memos(image), "debug files");
    struct debug_files files = found ? *found : (struct debug_files){0};

    if (!files.dwarf && has_dwarf(elf_image_elf(image)))
        files.dwarf = elf_image_elf(image);
    return files;
}
