#include "pe_image.h"

#include <allocbpf/text.h>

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

#define DEBUG_DIRECTORY 6
#define MAX_DEBUG_ENTRIES 16
#define DEBUG_CODE_VIEW 2
#define DEBUG_EMBEDDED_PDB 17
#define PORTABLE_VERSION 0x504d
#define MAX_CODE_VIEW_BYTES 4096

struct debug_entry {
    uint32_t flags, stamp;
    uint16_t major, minor;
    uint32_t type, size, address, offset;
};

uint64_t pe_image_address_of(const struct pe_image *image, uint64_t address)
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

    if (!memory_copy(image->memory, pe_image_address_of(image, address), &header, sizeof(header)) ||
        header.size != CLI_HEADER_BYTES ||
        !memory_copy(image->memory, pe_image_address_of(image, header.metadata_address), signature,
                     sizeof(signature) - 1) ||
        strcmp(signature, METADATA_SIGNATURE) != 0)
        return (struct code_range){0};
    return (struct code_range){pe_image_address_of(image, header.metadata_address),
                               header.metadata_size};
}

static struct code_range directory_at(struct cursor file, uint64_t optional, uint64_t index)
{
    uint64_t at =
        optional + (cursor_uint_at(file, optional, 2) == PE32_PLUS ? 112 : 96) + 8 * index;

    return (struct code_range){cursor_uint_at(file, at, 4), cursor_uint_at(file, at + 4, 4)};
}

void pe_image_init(struct pe_image *image, const struct memory *memory, uint64_t base)
{
    uint8_t start[HEADERS_BYTES];
    struct cursor file = memory_prefix(memory, base, start, sizeof(start));
    uint64_t pe = cursor_uint_at(file, PE_POINTER, 4), optional = pe + OPTIONAL_HEADER;
    uint64_t cli_header = directory_at(file, optional, CLI_DIRECTORY).start;
    struct cursor rest = cursor_at(file, optional + cursor_uint_at(file, pe + OPTIONAL_SIZE, 2));
    struct cursor sections =
        cursor_part(&rest, SECTION_BYTES * cursor_uint_at(file, pe + SECTION_COUNT, 2));

    *image = (struct pe_image){memory, base};
    if (cursor_uint_at(file, pe, 4) != PE_SIGNATURE)
        return;
    image->sections = cursor_over(g_memdup2(sections.bytes, sections.size), sections.size);
    image->debug_directory = directory_at(file, optional, DEBUG_DIRECTORY);

    /* This way first: the page of a loaded image's headers is the file's own, so in a small image
     * it can hold the start of the metadata too, but not the rest. */
    image->is_laid_out = true;
    image->metadata = follow_cli_header(image, cli_header);
    if (image->metadata.size)
        return;
    image->is_laid_out = false;
    image->metadata = follow_cli_header(image, cli_header);
}

void pe_image_clear(struct pe_image *image)
{
    g_free((void *)image->sections.bytes);
}

/* "RSDS", a GUID, an age and a path. A portable PDB's id is that GUID and the entry's stamp. */
static void read_code_view(const struct pe_image *image, const struct debug_entry *entry,
                           struct pe_symbols *symbols)
{
    uint8_t bytes[MAX_CODE_VIEW_BYTES], id[20];
    struct cursor data = memory_prefix(image->memory, pe_image_address_of(image, entry->address),
                                       bytes, MIN(entry->size, sizeof(bytes)));
    const uint8_t *header = cursor_take(&data, 24);
    const char *name = cursor_string(&data);

    if (!header)
        return;
    for (const char *separator; (separator = strpbrk(name, "/\\"));)
        name = separator + 1;
    g_strlcpy(symbols->name, name, sizeof(symbols->name));
    memcpy(mempcpy(id, header + 4, 16), &entry->stamp, sizeof(entry->stamp));
    if (entry->minor == PORTABLE_VERSION)
        text_hex(symbols->id, id, sizeof(id));
}

struct pe_symbols pe_image_symbols(const struct pe_image *image)
{
    struct debug_entry entries[MAX_DEBUG_ENTRIES];
    struct cursor read =
        memory_prefix(image->memory, pe_image_address_of(image, image->debug_directory.start),
                      entries, MIN(image->debug_directory.size, sizeof(entries)));
    struct pe_symbols symbols = {0};

    for (const struct debug_entry *entry = entries; cursor_take(&read, sizeof(*entry)); entry++) {
        /* A ReadyToRun image has a second one, for its native code. */
        if (entry->type == DEBUG_CODE_VIEW && (entry->minor == PORTABLE_VERSION || !*symbols.name))
            read_code_view(image, entry, &symbols);
        if (entry->type == DEBUG_EMBEDDED_PDB)
            symbols.embedded =
                (struct code_range){pe_image_address_of(image, entry->address), entry->size};
    }
    return symbols;
}
