/* Where a file's USDT probes are, from its notes. */
#pragma once

#include "elf_image.h"

#include <allocbpf/usdt_spec.h>

struct usdt_point {
    uint64_t address, semaphore; /* in the file; the second is 0 if it has none */
    const char *operands;        /* in the assembler's syntax; it lives as long as the image */
};

/* A struct usdt_point for each place that has that probe, in an array that the caller owns. */
GArray *usdt_points_of(const struct elf_image *image, const char *provider, const char *name);

bool elf_image_has_usdt(const struct elf_image *image, const char *provider, const char *name);

/* Each CPU's folder has this. Returns false if one of them is not understood. */
bool usdt_parse_operands(const char *operands, struct usdt_spec *spec);
