#include "dwarf_lines.h"

size_t dwarf_frames_at(G_GNUC_UNUSED struct elf_image *image, G_GNUC_UNUSED uint64_t address,
                       G_GNUC_UNUSED struct dwarf_frame frames[static MAX_NATIVE_INLINES])
{
    return 0;
}

const char *elf_image_build_id(G_GNUC_UNUSED struct elf_image *image)
{
    return "";
}
