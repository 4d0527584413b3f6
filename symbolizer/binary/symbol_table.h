/* The names of an ELF file's functions, from the file and from its separate debug data. */
#pragma once

#include "mapped_elf.h"

#include <stdbool.h>

struct symbol_table {
    Elf *elf;
    GArray *symbols;     /* struct function_symbol */
    GStringChunk *names; /* those from other files */
    bool is_stripped;    /* it has only what the file exports */
};

/* Reads .dynsym, .symtab and MiniDebugInfo. `elf` must outlive the table. */
void symbol_table_init(struct symbol_table *table, Elf *elf);

/* Adds the symbols of a debug file, and keeps nothing of the file. */
void symbol_table_add(struct symbol_table *table, Elf *debug);

/* The name as the file has it, or NULL. */
const char *symbol_table_name_at(const struct symbol_table *table, uint64_t address);

/* A C++ or Rust name as its source has it, without parameters. The caller frees the result. */
char *symbol_demangled(const char *name);
