/* Lines and inlined functions of native code, from DWARF. */
#pragma once

#include "elf_image.h"

#include <allocbpf/location.h>

#define MAX_NATIVE_INLINES 32

/* Its texts live as long as the image. */
struct dwarf_frame {
    const char *function; /* demangled; NULL in the last, which is the real frame */
    struct source_line source;
};

/* Stores the frames at `address`, innermost first, and returns how many: 0 if neither the image nor
 * a debug file that was loaded for it has lines there. */
size_t dwarf_frames_at(struct elf_image *image, uint64_t address,
                       struct dwarf_frame frames[static MAX_NATIVE_INLINES]);

/* In hex, or "". It lives as long as the image. */
const char *elf_image_build_id(struct elf_image *image);
