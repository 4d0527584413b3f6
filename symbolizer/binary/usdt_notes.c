#include "usdt_notes.h"

#include "symbol_table.h"

#include <gelf.h>

/* SIZE@ and then $CONSTANT, %REGISTER or OFFSET(%BASE,%INDEX,SCALE). */
#define NUMBER "(?:-?(?:0x[0-9a-f]+|[0-9]+))"
#define OPERAND                                                                                    \
    "^(?<sign>-?)(?<bytes>[1248])f?@(?:\\$(?<offset>" NUMBER ")|%(?<base>\\w+)|(?<offset>" NUMBER  \
    ")?(?<load>\\()(?:%(?<base>\\w+))?(?:,%(?<index>\\w+)(?:,(?<scale>[1248]))?)?\\))$"

/* A probe's note holds three addresses, and then its provider, its name and its arguments. The
 * second address is where .stapsdt.base was, since a prelinker moves both that and the probe. */
GArray *usdt_sites_of(const struct elf_image *image, const char *provider, const char *name)
{
    Elf *elf = elf_image_elf(image);
    Elf_Data *notes = elf_getdata(elf_section_named(elf, ".note.stapsdt"), NULL);
    GArray *sites = g_array_new(false, false, sizeof(struct usdt_site));
    GElf_Shdr section;
    uint64_t base =
        gelf_getshdr(elf_section_named(elf, ".stapsdt.base"), &section) ? section.sh_addr : 0;
    GElf_Nhdr header;

    for (size_t next = 0, owner, at; (next = gelf_getnote(notes, next, &header, &owner, &at));) {
        struct cursor note = cursor_over((const char *)notes->d_buf + at, header.n_descsz);
        uint64_t address = cursor_uint(&note, 8), old_base = cursor_uint(&note, 8);
        uint64_t semaphore = cursor_uint(&note, 8), moved = base && old_base ? base - old_base : 0;

        if (strcmp(cursor_string(&note), provider) != 0 || strcmp(cursor_string(&note), name) != 0)
            continue;

        struct usdt_site site = {address + moved, semaphore ? semaphore + moved : 0,
                                 cursor_string(&note)};

        g_array_append_val(sites, site);
    }
    return sites;
}

static char *part_of(const GMatchInfo *match, const char *name)
{
    char *text = g_match_info_fetch_named(match, name);

    return text ? text : g_strdup("");
}

static bool parse_register(const GMatchInfo *match, const char *part, __u8 *reg)
{
    static const char *const names[CPU_REGISTER_COUNT][4] = {
        [CPU_RAX] = {"rax", "eax", "ax", "al"},      [CPU_RBX] = {"rbx", "ebx", "bx", "bl"},
        [CPU_RCX] = {"rcx", "ecx", "cx", "cl"},      [CPU_RDX] = {"rdx", "edx", "dx", "dl"},
        [CPU_RSI] = {"rsi", "esi", "si", "sil"},     [CPU_RDI] = {"rdi", "edi", "di", "dil"},
        [CPU_RBP] = {"rbp", "ebp", "bp", "bpl"},     [CPU_RSP] = {"rsp", "esp", "sp", "spl"},
        [CPU_R8] = {"r8", "r8d", "r8w", "r8b"},      [CPU_R9] = {"r9", "r9d", "r9w", "r9b"},
        [CPU_R10] = {"r10", "r10d", "r10w", "r10b"}, [CPU_R11] = {"r11", "r11d", "r11w", "r11b"},
        [CPU_R12] = {"r12", "r12d", "r12w", "r12b"}, [CPU_R13] = {"r13", "r13d", "r13w", "r13b"},
        [CPU_R14] = {"r14", "r14d", "r14w", "r14b"}, [CPU_R15] = {"r15", "r15d", "r15w", "r15b"},
    };
    g_autofree char *name = part_of(match, part);

    for (*reg = 0; *reg < CPU_NO_REGISTER; ++*reg) {
        for (size_t width = 0; width < G_N_ELEMENTS(names[0]); width++) {
            if (!g_strcmp0(names[*reg][width], name))
                return true;
        }
    }
    return !*name;
}

static bool parse_operand(const GRegex *pattern, const char *text, struct usdt_operand *operand)
{
    g_autoptr(GMatchInfo) match = NULL;

    if (!g_regex_match(pattern, text, 0, &match))
        return false;

    g_autofree char *sign = part_of(match, "sign"), *bytes = part_of(match, "bytes");
    g_autofree char *offset = part_of(match, "offset"), *scale = part_of(match, "scale");
    g_autofree char *load = part_of(match, "load");

    *operand = (struct usdt_operand){
        .offset = (__s64)g_ascii_strtoull(offset, NULL, 0),
        .scale = *scale ? (__u8)(*scale - '0') : 1,
        .is_load = *load != '\0',
        .bytes = (__u8)(*bytes - '0'),
        .is_signed = *sign != '\0',
    };
    return parse_register(match, "base", &operand->base) &&
           parse_register(match, "index", &operand->index);
}

bool usdt_parse_operands(const char *operands, struct usdt_spec *spec)
{
    g_autoptr(GRegex) pattern = g_regex_new(OPERAND, G_REGEX_RAW | G_REGEX_DUPNAMES, 0, NULL);
    g_auto(GStrv) words = g_strsplit(operands, " ", MAX_USDT_ARGUMENTS);

    *spec = (struct usdt_spec){.is_used = true};
    for (char **word = words; *word; word++) {
        if (**word && !parse_operand(pattern, *word, &spec->operands[spec->count++]))
            return false;
    }
    return true;
}
