/* The source around a line, from a file that has the checksum that the compiler recorded. */
#pragma once

#include "report.h"

struct source_files;

struct source_excerpt {
    uint32_t first;           /* the number of its first line */
    uint32_t count;           /* 0 if the file is not at hand */
    const char *const *lines; /* they last as long as the struct source_files */
};

/* A file is looked for at its recorded path, and by the end of that path in `folders`, which may be
 * NULL, and in the current folder. The caller owns the result. */
struct source_files *source_files_new(const GPtrArray *folders);
void source_files_free(struct source_files *files);
DEFINE_AUTOPTR(SourceFiles, source_files)

/* Its lines may hold any text. */
struct source_excerpt source_files_around(struct source_files *files, struct source_line line);
