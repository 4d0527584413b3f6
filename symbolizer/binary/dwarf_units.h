/* Which unit of a file's DWARF has the code at an address, and that unit's lines and inlined calls,
 * in tables that outlast libdw's own. All of this needs elf_lock. */
#pragma once

#include "dwarf_file.h"

/* One piece of work, between dwarf_file_begin and dwarf_file_end. */
struct dwarf_reading {
    const struct dwarf_file *file, *shared;
    uint64_t deadline_ns; /* in the thread's CPU time */
    unsigned steps;
    bool is_late;
};

struct unit_range {
    struct code_range range;
    uint64_t unit; /* the offset of its first entry */
};

struct inlined_call {
    struct cursor name; /* stands at the callee's, which may be mangled */
    uint32_t file, line;
    uint32_t outer; /* the call that this one is inside, which is earlier; 0 for none */
};

struct dwarf_unit {
    struct line_program lines;
    GArray *calls; /* struct inlined_call. The first is empty */
    GArray *call_ranges;
};

/* A sorted array of struct unit_range, for the caller to free. It is made from the units
 * themselves, since clang writes no .debug_aranges. */
GArray *dwarf_units_index(struct dwarf_reading *reading);

void dwarf_unit_init(struct dwarf_unit *unit, struct dwarf_reading *reading, uint64_t offset);
void dwarf_unit_clear(struct dwarf_unit *unit);
size_t dwarf_unit_bytes(const struct dwarf_unit *unit);

/* The innermost call that holds `address`, or 0. */
uint32_t dwarf_unit_call_at(const struct dwarf_unit *unit, uint64_t address);
