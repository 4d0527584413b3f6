/* libdw over a file that is not trusted: what may be inflated for it, and which files it may open,
 * which is none. All of this needs elf_lock. */
#pragma once

#include "line_program.h"
#include "mapped_elf.h"

#include <elfutils/libdw.h>

/* Of compressed sections, in all files together. */
#define MAX_INFLATED_BYTES (32U << 20)

struct dwarf_file {
    Elf *elf;
    size_t inflated_bytes;
    struct cursor info;
    struct line_sections sections;
    Dwarf *dwarf; /* from dwarf_file_begin to dwarf_file_end */
};

/* Returns false if the file has no DWARF, or too much that is compressed. `elf` may be NULL, and
 * must outlive the file. Clear the file in either case. */
bool dwarf_file_init(struct dwarf_file *file, Elf *elf);
void dwarf_file_clear(struct dwarf_file *file);

/* libdw frees nothing until it ends, so it is begun for each piece of work. `shared` is where dwz
 * has moved a part of the DWARF, and may be empty. End them even if this returns false. */
bool dwarf_file_begin(struct dwarf_file *file, struct dwarf_file *shared);
void dwarf_file_end(struct dwarf_file *file, struct dwarf_file *shared);

/* A cursor that stands at a string from libdw, which need not have an end. It is empty if the
 * string is not in this file. */
struct cursor dwarf_file_text(const struct dwarf_file *file, const char *text);
