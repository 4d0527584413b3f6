/* One unit's part of .debug_line. libdw reads it too, but drops the files' checksums, mixes the
 * rows of discarded functions with the rest, and has no bound on the memory that it takes. */
#pragma once

#include "code_range.h"

#include <allocbpf/cursor.h>
#include <allocbpf/location.h>

struct line_sections {
    struct cursor line, line_str, str;
};

struct line_row {
    struct code_range range;
    uint32_t file, line;
};

/* It points into the sections. */
struct line_program {
    GArray *rows; /* struct line_row, sorted */
    GArray *folders, *files;
};

/* Reads as much as is sound. `unit_folder` stands at the name of the compiler's working folder. */
void line_program_init(struct line_program *program, const struct line_sections *sections,
                       uint64_t offset, struct cursor unit_folder);
void line_program_clear(struct line_program *program);

size_t line_program_bytes(const struct line_program *program);

/* Spells out a file's number. The result's texts are in `texts`. */
struct source_line line_program_source(const struct line_program *program, uint32_t file,
                                       uint32_t line, GStringChunk *texts);
