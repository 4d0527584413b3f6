/* What symbol_file.c asks of each format. */
#pragma once

#include "metadata.h"

#define MAX_PATH_BYTES 4096
#define MAX_CHECKSUM_BYTES 32
#define HIDDEN_LINE 0xfeefee

struct line_search {
    uint32_t wanted_offset;
    uint32_t line, document; /* the best so far. The line is 0 while there is none */
};

/* For each sequence point, in the order of the IL. */
static inline void line_search_add(struct line_search *search, uint32_t offset, uint32_t line,
                                   uint32_t document)
{
    if (line && line < HIDDEN_LINE && (!search->line || offset <= search->wanted_offset))
        *search = (struct line_search){search->wanted_offset, line, document};
}

struct symbol_format {
    const char *magic;
    bool goes_by_pdb_id; /* and not by the MVID */

    /* NULL if it makes no sense. `id` gets what must equal the module's, for the caller to free. */
    void *(*open)(const struct memory *memory, uint64_t size, char **id);
    void (*search)(void *symbols, uint32_t token, struct line_search *search);
    /* Appends a document's path, and returns its checksum. */
    struct cursor (*describe)(void *symbols, uint32_t document, GString *path);
    GDestroyNotify free;
};

extern const struct symbol_format portable_pdb_format, mdb_format;
