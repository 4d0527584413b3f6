#include "debug_file.h"

#include "symbol_table.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <unistd.h>
#include <zlib.h>

#define DEBUG_ROOT "/usr/lib/debug"
#define MAX_BUILD_ID_BYTES 64

static char *build_id_of(Elf *elf)
{
    const void *bytes = NULL;
    ssize_t size = dwelf_elf_gnu_build_id(elf, &bytes);
    GString *text = g_string_new(NULL);

    for (ssize_t i = 0; i < MIN(size, MAX_BUILD_ID_BYTES); i++)
        g_string_append_printf(text, "%02x", ((const uint8_t *)bytes)[i]);
    return g_string_free(text, false);
}

/* The symbols of another build would give wrong names. */
static bool belongs_to(Elf *debug, Elf *elf)
{
    g_autofree char *id = build_id_of(elf), *debug_id = build_id_of(debug);
    GElf_Word checksum = 0;
    size_t size = 0;

    if (*id)
        return !strcmp(id, debug_id);

    const char *bytes = elf_rawfile(debug, &size);

    return bytes && dwelf_elf_gnu_debuglink(elf, &checksum) &&
           crc32_z(0, (const Bytef *)bytes, size) == checksum;
}

/* Takes over `fd`, which may be -1. */
static void try_file(struct elf_image *image, int fd)
{
    if (fd < 0)
        return;

    Elf *debug = mapped_elf_begin(fd);

    if (debug && belongs_to(debug, elf_image_elf(image)))
        symbol_table_add(elf_image_symbols(image), debug);
    elf_end(debug);
    close(fd);
}

void debug_file_load(const struct process *process, const struct module *module)
{
    HOLD_ELF_LOCK;
    struct elf_image *image = module->image;
    const struct symbol_table *symbols = elf_image_symbols(image);

    if (!symbols->is_stripped || g_datalist_get_data(elf_image_memos(image), "debug file"))
        return;
    g_datalist_set_data(elf_image_memos(image), "debug file", image);

    const char *link = dwelf_elf_gnu_debuglink(elf_image_elf(image), &(GElf_Word){0});
    g_autofree char *id = build_id_of(elf_image_elf(image)),
                    *folder = g_path_get_dirname(module->path);
    g_autofree char *id_path =
        *id ? g_strdup_printf(DEBUG_ROOT "/.build-id/%.2s/%s.debug", id, id + 2) : NULL;
    const char *const places[][2] = {{folder, ""}, {folder, ".debug"}, {DEBUG_ROOT, folder}};

    if (id_path)
        try_file(image, process_open_file(process, id_path, true));
    for (size_t i = 0; link && i < G_N_ELEMENTS(places) && symbols->is_stripped; i++) {
        g_autofree char *path = g_build_filename(places[i][0], places[i][1], link, NULL);

        try_file(image, process_open_file(process, path, true));
    }
    /* A container seldom has debug files, and its host may. The path holds only digits of the
     * file's. */
    if (id_path && symbols->is_stripped)
        try_file(image, open(id_path, O_RDONLY | O_CLOEXEC | O_NONBLOCK));
}
