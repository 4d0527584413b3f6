#include "symbol_file.h"

#include "symbol_formats.h"

#include <allocbpf/text.h>
#include <allocbpf/units.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <zlib.h>

#define WINDOWS_MAGIC "Microsoft C/C++"
#define EMBEDDED_HEADER_BYTES 8
#define MAX_COMPRESSION 64 /* a real PDB has about 2 */
#define CHUNK_BYTES (16 * KIB)

struct symbol_file {
    struct memory memory;
    const struct symbol_format *format;
    void *symbols;
    GString *path;
    char checksum[2 * MAX_CHECKSUM_BYTES + 1];
};

static enum lines_state open_any(struct symbol_file *file, const struct event_module *module)
{
    static const struct symbol_format *const formats[] = {&portable_pdb_format, &mdb_format};
    char magic[sizeof(WINDOWS_MAGIC)] = "";
    g_autofree char *id = NULL;
    struct stat status;

    memory_prefix(&file->memory, 0, magic, sizeof(magic) - 1);
    if (!strcmp(magic, WINDOWS_MAGIC))
        return LINES_WINDOWS_PDB;
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
        file->format = g_str_has_prefix(magic, formats[i]->magic) ? formats[i] : file->format;
    if (!file->format || fstat(file->memory.fd, &status) || status.st_size > MAX_METADATA_BYTES ||
        !(file->symbols = file->format->open(&file->memory, (uint64_t)status.st_size, &id)))
        return LINES_DAMAGED;
    return g_ascii_strcasecmp(id, file->format->goes_by_pdb_id ? module->pdb_id : module->build_id)
               ? LINES_OTHER_BUILD
               : LINES_FOUND;
}

struct symbol_file *symbol_file_open(int fd, struct event_module *module)
{
    if (fd < 0)
        return NULL;

    g_autoptr(SymbolFile) file = g_new0(struct symbol_file, 1);

    *file = (struct symbol_file){memory_in_file(fd), .path = g_string_new(NULL)};

    enum lines_state state = open_any(file, module);

    module->lines = MAX(module->lines, state);
    return state == LINES_FOUND ? g_steal_pointer(&file) : NULL;
}

static bool inflate_to(int fd, const struct memory *memory, struct code_range packed)
{
    uint8_t in[CHUNK_BYTES], out[CHUNK_BYTES];
    z_stream stream = {0};
    int status = inflateInit2(&stream, -MAX_WBITS);

    while (status == Z_OK &&
           stream.total_out <= MIN(MAX_METADATA_BYTES, MAX_COMPRESSION * packed.size)) {
        if (!stream.avail_in) {
            stream.next_in = in;
            stream.avail_in = (uInt)memory_prefix(memory, packed.start + stream.total_in, in,
                                                  MIN(packed.size - stream.total_in, sizeof(in)))
                                  .size;
        }
        stream.next_out = out;
        stream.avail_out = sizeof(out);
        status = inflate(&stream, Z_NO_FLUSH);
        if (write(fd, out, sizeof(out) - stream.avail_out) !=
            (ssize_t)(sizeof(out) - stream.avail_out))
            status = Z_ERRNO;
    }
    inflateEnd(&stream);
    return status == Z_STREAM_END;
}

struct symbol_file *symbol_file_of_image(const struct pe_image *image, struct event_module *module)
{
    struct code_range embedded = pe_image_symbols(image).embedded;

    if (embedded.size <= EMBEDDED_HEADER_BYTES || embedded.size > MAX_METADATA_BYTES)
        return NULL;

    int fd = memfd_create("pdb", MFD_CLOEXEC);

    if (inflate_to(fd, image->memory,
                   (struct code_range){embedded.start + EMBEDDED_HEADER_BYTES,
                                       embedded.size - EMBEDDED_HEADER_BYTES}))
        return symbol_file_open(fd, module);
    close_if_open(fd);
    module->lines = MAX(module->lines, LINES_DAMAGED);
    return NULL;
}

void symbol_file_free(struct symbol_file *file)
{
    if (!file)
        return;
    if (file->symbols)
        file->format->free(file->symbols);
    close(file->memory.fd);
    g_string_free(file->path, true);
    g_free(file);
}

struct source_line symbol_file_line(struct symbol_file *file, uint32_t token, uint32_t offset)
{
    struct line_search search = {offset};

    if (file && offset != OFFSET_UNKNOWN)
        file->format->search(file->symbols, token, &search);
    if (!file || !search.line)
        return (struct source_line){"", ""};

    struct cursor checksum =
        file->format->describe(file->symbols, search.document, g_string_truncate(file->path, 0));

    text_hex(file->checksum, checksum.bytes,
             checksum.size <= MAX_CHECKSUM_BYTES ? cursor_left(&checksum) : 0);
    g_string_truncate(file->path, MAX_PATH_BYTES);
    return (struct source_line){file->path->str, file->checksum, search.line};
}
