/* An assembly's PE file, on disk or as a runtime has loaded it. */
#pragma once

#include "code_range.h"
#include "process/memory.h"

struct pe_image {
    const struct memory *memory;
    uint64_t base;
    struct cursor sections;            /* a copy of their headers */
    bool is_laid_out;                  /* by its addresses, and not as on disk */
    struct code_range metadata;        /* in `memory`. Empty if this is no assembly */
    struct code_range debug_directory; /* by its relative address */
};

/* `memory` must outlive the image. */
void pe_image_init(struct pe_image *image, const struct memory *memory, uint64_t base);
void pe_image_clear(struct pe_image *image);

/* Where in its memory a relative virtual address is, or UINT64_MAX, where nothing is. */
uint64_t pe_image_address_of(const struct pe_image *image, uint64_t address);

/* What the debug directory says of the PDB. Both are empty if it says nothing. */
struct pe_symbols {
    char id[2 * 20 + 1];        /* of a portable PDB, in hex */
    char name[256];             /* without its folder */
    struct code_range embedded; /* in the image's memory: "MPDB", a size and raw deflate */
};

struct pe_symbols pe_image_symbols(const struct pe_image *image);
