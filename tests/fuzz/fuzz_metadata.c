/* An assembly: its PE headers, and the names in its metadata. */
#include "fuzz.h"
#include "metadata/metadata.h"

#define ROWS 24

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    const uint32_t tables[] = {TOKEN_METHOD_DEF, 0x0a000000, 0x2b000000};
    int fd = file_holding(bytes, size);
    const struct memory file = memory_in_file(fd);
    struct metadata *metadata = size % 2 ? metadata_read(fd) : metadata_open(&file, 0);

    for (uint32_t row = 0; metadata && row < ROWS; row++) {
        for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
            use_name(metadata_method_name(metadata, tables[i] | row));
        use_name(metadata_type_name(metadata, row));
        metadata_method_form(metadata, TOKEN_METHOD_DEF | row);
    }
    metadata_free(metadata);
    close(fd);
    return 0;
}
