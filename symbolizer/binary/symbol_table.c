#include "symbol_table.h"

#include "code_range.h"
#include "names.h"

#include <libiberty/demangle.h>
#include <lzma.h>

#define MAX_MINI_DEBUG_BYTES (64U << 20)
#define MAX_MANGLED_BYTES 2048

struct function_symbol {
    struct code_range range;
    const char *name;
};

static void read_symbols(struct symbol_table *table, Elf *elf, uint32_t type)
{
    GElf_Shdr header;
    Elf_Data *data = elf_next_section(elf, &(Elf_Scn *){NULL}, type, &header);
    GElf_Sym symbol;

    table->is_stripped &= !data || type != SHT_SYMTAB;
    for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
        struct function_symbol function = {{symbol.st_value, symbol.st_size}};

        if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC || !symbol.st_size ||
            !(function.name = elf_strptr(elf, header.sh_link, symbol.st_name)))
            continue;
        /* A debug file spells an export with its version. */
        if (elf != table->elf)
            function.name = g_string_chunk_insert_len(
                table->names, function.name,
                (gssize)MIN(strcspn(function.name, "@"), MAX_MANGLED_BYTES));
        g_array_append_val(table->symbols, function);
    }
}

/* An ELF file of symbols alone, compressed with xz into one section. */
static void read_mini_debug_info(struct symbol_table *table)
{
    const Elf_Data *packed = elf_rawdata(elf_section_named(table->elf, ".gnu_debugdata"), NULL);
    g_autofree uint8_t *bytes = packed ? g_malloc(MAX_MINI_DEBUG_BYTES) : NULL;
    uint64_t memory_limit = 2 * (uint64_t)MAX_MINI_DEBUG_BYTES;
    size_t taken = 0, size = 0;

    if (!bytes ||
        lzma_stream_buffer_decode(&memory_limit, 0, NULL, packed->d_buf, &taken, packed->d_size,
                                  bytes, &size, MAX_MINI_DEBUG_BYTES) != LZMA_OK)
        return;

    Elf *inner = elf_memory((char *)bytes, size);

    read_symbols(table, inner, SHT_SYMTAB);
    elf_end(inner);
}

void symbol_table_init(struct symbol_table *table, Elf *elf)
{
    *table = (struct symbol_table){elf, g_array_new(false, false, sizeof(struct function_symbol)),
                                   g_string_chunk_new(4096), true};
    read_mini_debug_info(table);
    symbol_table_add(table, elf);
}

void symbol_table_add(struct symbol_table *table, Elf *debug)
{
    read_symbols(table, debug, SHT_SYMTAB);
    /* Of two names for one address the later wins, and the exported one is better known. */
    read_symbols(table, table->elf, SHT_DYNSYM);
    code_ranges_sort(table->symbols);
}

const char *symbol_table_name_at(const struct symbol_table *table, uint64_t address)
{
    const struct function_symbol *symbol = code_ranges_find(table->symbols, address);

    return symbol ? symbol->name : NULL;
}

char *symbol_demangled(const char *name)
{
    char *plain = strnlen(name, MAX_MANGLED_BYTES) < MAX_MANGLED_BYTES
                      ? cplus_demangle(name, DMGL_AUTO)
                      : NULL;
    char *result = name_fit(g_strdup(plain ? plain : name));

    free(plain);
    return result;
}
