/* An assembly's PE file, on disk or as a runtime has loaded it. */
#include "metadata.h"

#define HEADERS_BYTES 4096
#define PE_SIGNATURE 0x00004550
#define PE_POINTER 0x3c
#define SECTION_COUNT 6 /* this and the next two are from the signature */
#define OPTIONAL_SIZE 20
#define OPTIONAL_HEADER 24
#define PE32_PLUS 0x20b
#define CLI_DIRECTORY 14
#define SECTION_BYTES 40
#define SECTION_ADDRESS 12
#define SECTION_SIZE 16
#define SECTION_OFFSET 20
#define CLI_HEADER_BYTES 72
#define METADATA_SIGNATURE "BSJB"

struct pe_image {
    const struct memory *memory;
    uint64_t base;
    struct cursor sections;
    bool is_laid_out; /* by its addresses, and not as on disk */
};

/* Where a relative virtual address is in the file, or UINT64_MAX, where nothing is. */
static uint64_t offset_of(const struct pe_image *image, uint64_t address)
{

    for (struct cursor rest = image->sections; cursor_left(&rest) >= SECTION_BYTES;) {
        struct cursor section = cursor_part(&rest, SECTION_BYTES);
        uint64_t into = address - cursor_uint_at(section, SECTION_ADDRESS, 4);

        if (into < cursor_uint_at(section, SECTION_SIZE, 4))
            return image->base + (image->is_laid_out
                                      ? address
                                      : cursor_uint_at(section, SECTION_OFFSET, 4) + into);
    }
    return UINT64_MAX;
}

static struct code_range follow_cli_header(const struct pe_image *image, uint64_t address)
{
    struct {
        uint32_t size, version, metadata_address, metadata_size;
    } header;
    char signature[sizeof(METADATA_SIGNATURE)] = "";

    if (!memory_copy(image->memory, offset_of(image, address), &header, sizeof(header)) ||
        header.size != CLI_HEADER_BYTES ||
        !memory_copy(image->memory, offset_of(image, header.metadata_address), signature,
                     sizeof(signature) - 1) ||
        strcmp(signature, METADATA_SIGNATURE) != 0)
        return (struct code_range){0};
    return (struct code_range){offset_of(image, header.metadata_address), header.metadata_size};
}

struct code_range pe_image_find_metadata(const struct memory *memory, uint64_t base)
{
    uint8_t start[HEADERS_BYTES];
    struct cursor file = memory_prefix(memory, base, start, sizeof(start));
    uint64_t pe = cursor_uint_at(file, PE_POINTER, 4), optional = pe + OPTIONAL_HEADER;
    uint64_t directories = optional + (cursor_uint_at(file, optional, 2) == PE32_PLUS ? 112 : 96);
    uint64_t cli_header = cursor_uint_at(file, directories + UINT64_C(8) * CLI_DIRECTORY, 4);
    struct cursor rest = cursor_at(file, optional + cursor_uint_at(file, pe + OPTIONAL_SIZE, 2));
    struct pe_image image = {
        memory, base,
        cursor_part(&rest, SECTION_BYTES * cursor_uint_at(file, pe + SECTION_COUNT, 2))};

    if (cursor_uint_at(file, pe, 4) != PE_SIGNATURE)
        return (struct code_range){0};

    /* This way first: the page of a loaded image's headers is the file's own, so in a small image
     * it can hold the start of the metadata too, but not the rest. */
    image.is_laid_out = true;

    struct code_range metadata = follow_cli_header(&image, cli_header);

    image.is_laid_out = false;
    return metadata.size ? metadata : follow_cli_header(&image, cli_header);
}
