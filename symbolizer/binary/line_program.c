#include "line_program.h"

#include <dwarf.h>
#include <limits.h>

#define MAX_PROGRAM_BYTES (16U << 20)
#define MAX_ROWS 250000
#define MAX_PATHS 20000
#define MD5_BYTES 16

struct path {
    struct cursor name; /* stands at it */
    uint64_t folder;
    const uint8_t *md5;
};

struct header {
    const struct line_sections *sections;
    unsigned version, offset_bytes, instruction_bytes, line_range, first_special;
    int line_base;
    struct cursor operand_counts;
};

struct machine {
    uint64_t address;
    uint32_t file, line;
    struct line_row open; /* the last row, whose end is not known yet */
    bool has_row, is_discarded;
};

struct field {
    uint64_t number;
    struct cursor bytes;
};

static struct field read_field(struct cursor *in, const struct header *header, uint64_t form)
{
    struct cursor start = *in;

    switch (form) {
    case DW_FORM_string:
        cursor_string(in);
        return (struct field){.bytes = start};
    case DW_FORM_strp:
    case DW_FORM_line_strp:
        start = form == DW_FORM_strp ? header->sections->str : header->sections->line_str;
        return (struct field){.bytes = cursor_at(start, cursor_uint(in, header->offset_bytes))};
    case DW_FORM_udata:
        return (struct field){cursor_uleb(in)};
    case DW_FORM_data1:
        return (struct field){cursor_uint(in, 1)};
    case DW_FORM_data2:
        return (struct field){cursor_uint(in, 2)};
    case DW_FORM_data4:
        return (struct field){cursor_uint(in, 4)};
    case DW_FORM_data8:
        return (struct field){cursor_uint(in, 8)};
    case DW_FORM_data16:
        return (struct field){.bytes = cursor_part(in, MD5_BYTES)};
    case DW_FORM_block:
        return (struct field){.bytes = cursor_part(in, cursor_uleb(in))};
    default:
        in->failed = true;
        return (struct field){0};
    }
}

/* Since version 5, a list starts with what each of its entries holds. */
static void read_described_paths(struct cursor *in, const struct header *header, GArray *paths)
{
    uint64_t fields = cursor_uint(in, 1);
    const struct cursor first_format = *in;

    for (uint64_t i = 0; i < 2 * fields; i++)
        cursor_uleb(in);

    uint64_t count = cursor_uleb(in);

    in->failed |= count > MAX_PATHS;
    while (count-- && !in->failed) {
        struct cursor format = first_format;
        struct path path = {0};

        for (uint64_t i = 0; i < fields; i++) {
            uint64_t content = cursor_uleb(&format);
            struct field field = read_field(in, header, cursor_uleb(&format));

            if (content == DW_LNCT_path)
                path.name = field.bytes;
            else if (content == DW_LNCT_directory_index)
                path.folder = field.number;
            else if (content == DW_LNCT_MD5)
                path.md5 = cursor_take(&field.bytes, MD5_BYTES);
        }
        g_array_append_val(paths, path);
    }
}

/* Before that, a list leaves out its first entry. */
static void read_plain_paths(struct cursor *in, struct path first, bool are_files, GArray *paths)
{
    g_array_append_val(paths, first);
    for (struct path path = {*in}; *cursor_string(in); path.name = *in) {
        if (are_files) {
            path.folder = cursor_uleb(in);
            cursor_uleb(in); /* time */
            cursor_uleb(in); /* size */
        }
        g_array_append_val(paths, path);
        in->failed |= paths->len > MAX_PATHS;
    }
}

/* Returns the instructions. */
static struct cursor read_header(struct line_program *program, struct header *header,
                                 uint64_t offset, struct cursor unit_folder)
{
    struct cursor section = cursor_at(header->sections->line, offset);
    uint64_t size = cursor_uint(&section, 4);

    header->offset_bytes = size == UINT32_MAX ? 8 : 4;
    if (size == UINT32_MAX)
        size = cursor_uint(&section, 8);

    struct cursor body = cursor_part(&section, MIN(size, MAX_PROGRAM_BYTES));

    header->version = (unsigned)cursor_uint(&body, 2);
    cursor_take(&body, header->version >= 5 ? 2 : 0); /* the sizes of an address and a segment */

    struct cursor in = cursor_part(&body, cursor_uint(&body, header->offset_bytes));

    header->instruction_bytes = (unsigned)cursor_uint(&in, 1);
    cursor_take(&in, header->version >= 4 ? 2 : 1); /* operations in one, and is_stmt */
    header->line_base = (int)(cursor_uint(&in, 1) ^ 0x80) - 0x80;
    header->line_range = (unsigned)cursor_uint(&in, 1);
    header->first_special = (unsigned)cursor_uint(&in, 1);
    header->operand_counts = cursor_part(&in, header->first_special - 1);
    if (header->version >= 5) {
        read_described_paths(&in, header, program->folders);
        read_described_paths(&in, header, program->files);
    } else {
        read_plain_paths(&in, (struct path){unit_folder}, false, program->folders);
        read_plain_paths(&in, (struct path){0}, true, program->files);
    }
    body.failed |= in.failed || header->version < 2 || header->version > 5;
    return body;
}

static void add_row(struct machine *machine, GArray *rows)
{
    struct line_row *open = &machine->open;
    struct line_row *last = rows->len ? &g_array_index(rows, struct line_row, rows->len - 1) : NULL;

    /* A linker leaves the rows of a function that it has dropped, from address 0 or -1. */
    if (!machine->has_row) {
        machine->is_discarded = !machine->address || machine->address >= UINT64_MAX - 1;
    } else if (!machine->is_discarded && machine->address > open->range.start) {
        open->range.size = machine->address - open->range.start;
        if (last && last->range.start + last->range.size == open->range.start &&
            last->file == open->file && last->line == open->line)
            last->range.size += open->range.size;
        else
            g_array_append_vals(rows, open, 1);
    }
    *open = (struct line_row){{machine->address}, machine->file, machine->line};
    machine->has_row = true;
}

static void run_extended(struct machine *machine, struct cursor instruction, GArray *rows)
{
    uint64_t op = cursor_uint(&instruction, 1);

    if (op == DW_LNE_set_address) {
        machine->address = cursor_uint(&instruction, cursor_left(&instruction));
    } else if (op == DW_LNE_end_sequence) {
        add_row(machine, rows);
        *machine = (struct machine){.file = 1, .line = 1};
    }
}

static void run_standard(struct machine *machine, const struct header *header, unsigned op,
                         struct cursor *in)
{
    if (op == DW_LNS_advance_pc)
        machine->address += cursor_uleb(in) * header->instruction_bytes;
    else if (op == DW_LNS_fixed_advance_pc)
        machine->address += cursor_uint(in, 2);
    else if (op == DW_LNS_advance_line)
        machine->line += (uint32_t)cursor_sleb(in);
    else if (op == DW_LNS_set_file)
        machine->file = (uint32_t)cursor_uleb(in);
    else
        for (uint64_t n = cursor_uint_at(header->operand_counts, op - 1, 1); n; n--)
            cursor_uleb(in);
}

static uint64_t advance_of(const struct header *header, unsigned op)
{
    return (uint64_t)((op - header->first_special) / header->line_range) *
           header->instruction_bytes;
}

void line_program_init(struct line_program *program, const struct line_sections *sections,
                       uint64_t offset, struct cursor unit_folder)
{
    GArray *rows = g_array_new(false, false, sizeof(struct line_row));

    *program = (struct line_program){rows, g_array_new(false, false, sizeof(struct path)),
                                     g_array_new(false, false, sizeof(struct path))};

    struct header header = {sections};
    struct cursor in = read_header(program, &header, offset, unit_folder);
    struct machine machine = {.file = 1, .line = 1};

    while (header.line_range && cursor_left(&in) && rows->len < MAX_ROWS) {
        unsigned op = (unsigned)cursor_uint(&in, 1);

        if (op >= header.first_special) {
            machine.address += advance_of(&header, op);
            machine.line += header.line_base + (op - header.first_special) % header.line_range;
            add_row(&machine, rows);
        } else if (!op) {
            run_extended(&machine, cursor_part(&in, cursor_uleb(&in)), rows);
        } else if (op == DW_LNS_copy) {
            add_row(&machine, rows);
        } else if (op == DW_LNS_const_add_pc) {
            machine.address += advance_of(&header, UINT8_MAX);
        } else {
            run_standard(&machine, &header, op, &in);
        }
    }
    code_ranges_sort(rows);
}

void line_program_clear(struct line_program *program)
{
    g_array_unref(program->rows);
    g_array_unref(program->folders);
    g_array_unref(program->files);
}

size_t line_program_bytes(const struct line_program *program)
{
    return program->rows->len * sizeof(struct line_row) +
           (program->folders->len + program->files->len) * sizeof(struct path);
}

static struct path path_at(const GArray *paths, uint64_t index)
{
    return index < paths->len ? g_array_index(paths, struct path, index) : (struct path){0};
}

static void prepend_folder(GString *name, struct path folder)
{
    const char *text = cursor_string(&folder.name);

    if (name->len && name->str[0] != '/' && *text)
        g_string_prepend(g_string_prepend_c(name, '/'), text);
}

struct source_line line_program_source(const struct line_program *program, uint32_t file,
                                       uint32_t line, GStringChunk *texts)
{
    struct path path = path_at(program->files, file);
    g_autoptr(GString) name = g_string_new(cursor_string(&path.name));
    char checksum[2 * MD5_BYTES + 1] = "";

    prepend_folder(name, path_at(program->folders, path.folder));
    if (path.folder)
        prepend_folder(name, path_at(program->folders, 0));
    if (!line || !name->len || name->len >= PATH_MAX)
        return (struct source_line){"", ""};
    for (size_t i = 0; path.md5 && i < MD5_BYTES; i++)
        g_snprintf(checksum + 2 * i, 3, "%02x", path.md5[i]);

    /* Units reach one header by many paths. */
    g_autofree char *plain = name->str[0] == '/' ? g_canonicalize_filename(name->str, "/") : NULL;

    return (struct source_line){g_string_chunk_insert_const(texts, plain ? plain : name->str),
                                g_string_chunk_insert_const(texts, checksum), line};
}
