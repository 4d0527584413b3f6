#include "elf_image.h"

#include "symbol_table.h"

#include <elfutils/libdw.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define START_CODE_BYTES 64
#define MAX_POINTERS 500000
#define PAGE_MASK UINT64_C(0xfff)

/* Version 1, then a pc-relative pointer, a u32 count and a table of pairs of s32. */
#define EH_FRAME_HEADER 0x3b031b01
#define FDE_LENGTH_OFFSET 12
#define VERSION_IS_SUPERSEDED 0x8000

struct elf_image {
    char *identity;
    unsigned holders;
    int fd;
    Elf *elf;
    struct cursor file;
    GArray *segments; /* GElf_Phdr, PT_LOAD only */
    uint64_t entry, eh_frame_header;

    /* Made on first use. */
    GHashTable *exports; /* name -> address, for those that were asked for */
    GData *memos;
    struct symbol_table symbols;
    GArray *functions; /* struct code_range */
    Dwarf_CFI *cfi;
};

static GHashTable *open_images; /* identity -> struct elf_image */

static bool read_segments(struct elf_image *image)
{
    GElf_Ehdr header;
    GElf_Phdr segment;
    size_t count = 0, file_size = 0;

    if (!image->elf || !gelf_getehdr(image->elf, &header) || header.e_machine != CPU_ELF_MACHINE ||
        gelf_getclass(image->elf) != ELFCLASS64 || elf_getphdrnum(image->elf, &count))
        return false;

    const char *file = elf_rawfile(image->elf, &file_size);

    /* Where it cannot map a file, libelf reads all of it into the heap. */
    if (!file || (uintptr_t)file & PAGE_MASK)
        return false;
    image->entry = header.e_entry;
    image->file = cursor_over(file, file_size);
    for (int i = 0; (size_t)i < count && gelf_getphdr(image->elf, i, &segment); i++) {
        if (segment.p_type == PT_LOAD)
            g_array_append_val(image->segments, segment);
        else if (segment.p_type == PT_GNU_EH_FRAME)
            image->eh_frame_header = segment.p_vaddr;
    }
    return image->segments->len > 0;
}

/* Takes over `fd` and `identity`. */
static struct elf_image *read_image(int fd, char *identity)
{
    g_autoptr(ElfImage) image = g_new0(struct elf_image, 1);

    *image = (struct elf_image){identity, .holders = 1, .fd = fd};
    g_hash_table_insert(open_images, identity, image);
    image->elf = mapped_elf_begin(fd);
    image->segments = g_array_new(false, false, sizeof(GElf_Phdr));
    image->exports = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    return read_segments(image) ? g_steal_pointer(&image) : NULL;
}

struct elf_image *elf_image_open(int fd)
{
    HOLD_ELF_LOCK;
    struct stat file = {0};

    fstat(fd, &file);
    if (!open_images)
        open_images = g_hash_table_new(g_str_hash, g_str_equal);

    g_autofree char *identity =
        g_strdup_printf("%" PRIx64 " %" PRIx64 " %" PRIx64 " %lx.%lx", file.st_dev, file.st_ino,
                        file.st_size, file.st_mtim.tv_sec, file.st_mtim.tv_nsec);
    struct elf_image *image = g_hash_table_lookup(open_images, identity);

    if (!image)
        return read_image(fd, g_steal_pointer(&identity));
    close(fd);
    image->holders++;
    return image;
}

void elf_image_free(struct elf_image *image)
{
    HOLD_ELF_LOCK;

    if (!image || --image->holders)
        return;
    g_hash_table_remove(open_images, image->identity);
    g_datalist_clear(&image->memos);
    g_hash_table_unref(image->exports);
    if (image->cfi)
        dwarf_cfi_end(image->cfi);
    g_clear_pointer(&image->functions, g_array_unref);
    g_clear_pointer(&image->symbols.symbols, g_array_unref);
    g_clear_pointer(&image->symbols.names, g_string_chunk_free);
    g_array_unref(image->segments);
    elf_end(image->elf);
    close(image->fd);
    g_free(image->identity);
    g_free(image);
}

Elf *elf_image_elf(const struct elf_image *image)
{
    return image->elf;
}

GData **elf_image_memos(struct elf_image *image)
{
    return &image->memos;
}

int elf_image_fd(const struct elf_image *image)
{
    return image->fd;
}

void elf_images_release_pages(void)
{
    HOLD_ELF_LOCK;
    g_autoptr(GList) images = open_images ? g_hash_table_get_values(open_images) : NULL;

    for (const GList *link = images; link; link = link->next)
        mapped_elf_release_pages(((struct elf_image *)link->data)->elf);
}

static const GElf_Phdr *segment_at(const struct elf_image *image, uint64_t address)
{
    for (guint i = 0; i < image->segments->len; i++) {
        const GElf_Phdr *segment = &g_array_index(image->segments, GElf_Phdr, i);

        if (address - segment->p_vaddr < segment->p_filesz)
            return segment;
    }
    return NULL;
}

struct cursor elf_image_bytes(const struct elf_image *image, uint64_t address)
{
    const GElf_Phdr *segment = segment_at(image, address);

    if (!segment)
        return (struct cursor){.failed = true};

    uint64_t skipped = address - segment->p_vaddr;
    struct cursor file = cursor_at(image->file, segment->p_offset + skipped);

    return cursor_part(&file, segment->p_filesz - skipped);
}

bool elf_image_offset_of(const struct elf_image *image, uint64_t address, uint64_t *offset)
{
    const GElf_Phdr *segment = segment_at(image, address);

    if (segment)
        *offset = address - segment->p_vaddr + segment->p_offset;
    return segment != NULL;
}

bool elf_image_code_address_of(const struct elf_image *image, uint64_t offset, uint64_t *address)
{
    for (guint i = 0; i < image->segments->len; i++) {
        const GElf_Phdr *segment = &g_array_index(image->segments, GElf_Phdr, i);

        if (segment->p_flags & PF_X && offset >= (segment->p_offset & ~PAGE_MASK) &&
            offset < segment->p_offset + segment->p_filesz) {
            *address = offset - segment->p_offset + segment->p_vaddr;
            return true;
        }
    }
    return false;
}

uint64_t elf_image_find_string(const struct elf_image *image, const char *text)
{
    for (guint i = 0; i < image->segments->len; i++) {
        uint64_t start = g_array_index(image->segments, GElf_Phdr, i).p_vaddr;
        struct cursor segment = elf_image_bytes(image, start);
        const uint8_t *found =
            cursor_left(&segment) ? memmem(segment.bytes, segment.size, text, strlen(text)) : NULL;

        if (!found)
            continue;
        while (found > segment.bytes && (g_ascii_isprint(found[-1]) || g_ascii_isspace(found[-1])))
            found--;
        return start + (uint64_t)(found - segment.bytes);
    }
    return 0;
}

static uint64_t find_global(const struct elf_image *image, uint32_t table, const char *name)
{
    Elf_Scn *section = NULL, *version_section = NULL;
    GElf_Shdr header;
    GElf_Sym symbol;
    GElf_Versym version;
    Elf_Data *versions = table == SHT_DYNSYM ? elf_next_section(image->elf, &version_section,
                                                                SHT_GNU_versym, &header)
                                             : NULL;
    Elf_Data *data = elf_next_section(image->elf, &section, table, &header);

    for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
        if (symbol.st_shndx != SHN_UNDEF && GELF_ST_BIND(symbol.st_info) != STB_LOCAL &&
            !g_strcmp0(elf_strptr(image->elf, header.sh_link, symbol.st_name), name) &&
            !(gelf_getversym(versions, i, &version) && version & VERSION_IS_SUPERSEDED))
            return symbol.st_value;
    }
    return 0;
}

uint64_t elf_image_export(const struct elf_image *image, const char *name)
{
    HOLD_ELF_LOCK;
    void *address = NULL;

    if (!g_hash_table_lookup_extended(image->exports, name, NULL, &address)) {
        address = GSIZE_TO_POINTER(find_global(image, SHT_DYNSYM, name));
        /* A program that has a runtime linked into it need not export that. */
        if (!address && image->entry)
            address = GSIZE_TO_POINTER(find_global(image, SHT_SYMTAB, name));
        g_hash_table_insert(image->exports, g_strdup(name), address);
    }
    return GPOINTER_TO_SIZE(address);
}

/* The pointer that lies at `address`, or else the first that points there. All zeros if none. */
static GElf_Rela find_pointer(const struct elf_image *image, uint64_t address, bool is_its_place)
{
    HOLD_ELF_LOCK;
    Elf_Scn *section = NULL;
    GElf_Shdr header;
    GElf_Rela relocation;

    for (Elf_Data *data; (data = elf_next_section(image->elf, &section, SHT_RELA, &header));) {
        for (int i = 0; gelf_getrela(data, i, &relocation); i++) {
            if ((is_its_place ? relocation.r_offset : (uint64_t)relocation.r_addend) == address &&
                GELF_R_TYPE(relocation.r_info) == CPU_ELF_RELATIVE)
                return relocation;
        }
    }
    return (GElf_Rela){0};
}

uint64_t elf_image_pointer(const struct elf_image *image, uint64_t address)
{
    return (uint64_t)find_pointer(image, address, true).r_addend;
}

uint64_t elf_image_pointer_to(const struct elf_image *image, uint64_t target)
{
    return find_pointer(image, target, false).r_offset;
}

GArray *elf_image_pointers(const struct elf_image *image)
{
    HOLD_ELF_LOCK;
    GArray *pointers = g_array_new(false, false, sizeof(struct elf_pointer));
    Elf_Scn *section = NULL;
    GElf_Shdr header;
    GElf_Rela relocation;

    for (Elf_Data *data; (data = elf_next_section(image->elf, &section, SHT_RELA, &header));) {
        for (int i = 0; pointers->len < MAX_POINTERS && gelf_getrela(data, i, &relocation); i++) {
            struct elf_pointer pointer = {relocation.r_offset, (uint64_t)relocation.r_addend};

            if (GELF_R_TYPE(relocation.r_info) == CPU_ELF_RELATIVE)
                g_array_append_val(pointers, pointer);
        }
    }
    return pointers;
}

struct symbol_table *elf_image_symbols(struct elf_image *image)
{
    if (!image->symbols.elf)
        symbol_table_init(&image->symbols, image->elf);
    return &image->symbols;
}

const char *elf_image_symbol_at(struct elf_image *image, uint64_t address)
{
    HOLD_ELF_LOCK;

    return symbol_table_name_at(elf_image_symbols(image), address);
}

const GArray *elf_image_functions(struct elf_image *image)
{
    HOLD_ELF_LOCK;

    if (image->functions)
        return image->functions;
    image->functions = g_array_new(false, false, sizeof(struct code_range));

    uint64_t base = image->eh_frame_header;
    struct cursor table = elf_image_bytes(image, base);

    if (cursor_uint(&table, 4) != EH_FRAME_HEADER || !cursor_take(&table, 4))
        return image->functions;
    for (uint64_t left = cursor_uint(&table, 4); left && cursor_left(&table) >= 8; left--) {
        struct code_range function = {.start = base + (int32_t)cursor_uint(&table, 4)};
        uint64_t entry = base + (int32_t)cursor_uint(&table, 4);
        struct cursor length = elf_image_bytes(image, entry + FDE_LENGTH_OFFSET);

        function.size = cursor_uint(&length, 4);
        if (function.size && function.size <= elf_image_bytes(image, function.start).size)
            g_array_append_val(image->functions, function);
    }
    code_ranges_sort(image->functions);
    return image->functions;
}

const struct code_range *elf_image_function_at(struct elf_image *image, uint64_t address)
{
    return code_ranges_find(elf_image_functions(image), address);
}

struct unwind_rule elf_image_unwind_rule(struct elf_image *image, uint64_t address)
{
    HOLD_ELF_LOCK;
    struct unwind_rule rule = {UNWIND_NONE};
    Dwarf_Frame *frame = NULL;

    /* Older start-up code has no unwind data to say that nothing called it. */
    if (image->entry && address - image->entry < START_CODE_BYTES &&
        !elf_image_function_at(image, address))
        return (struct unwind_rule){UNWIND_ROOT};
    if (!image->cfi)
        image->cfi = dwarf_getcfi_elf(image->elf);
    if (image->cfi && !dwarf_cfi_addrframe(image->cfi, address, &frame)) {
        rule = unwind_rule_of_frame(frame);
        free(frame);
    }
    return rule;
}
