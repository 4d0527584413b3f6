/* A portable PDB or an MDB. */
#include "fuzz.h"
#include "metadata/symbol_formats.h"

#define ROWS 24

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    const struct symbol_format *format =
        size && bytes[0] == 'B' ? &portable_pdb_format : &mdb_format;
    int fd = file_holding(bytes, size);
    const struct memory file = memory_in_file(fd);
    g_autofree char *id = NULL;
    void *symbols = format->open(&file, size, &id);

    for (uint32_t row = 0; symbols && row < ROWS; row++) {
        struct line_search search = {row * 3};
        GString *path = g_string_new(NULL);

        format->search(symbols, TOKEN_METHOD_DEF | row, &search);

        struct cursor checksum = format->describe(symbols, search.document, path);

        g_free(g_memdup2(checksum.bytes, cursor_left(&checksum)));
        use_name(g_string_free(path, false));
    }
    if (symbols)
        format->free(symbols);
    close(fd);
    return 0;
}
