#include "usdt_notes.h"

/* A probe's note holds three addresses, and then its provider, its name and its arguments. The
 * second address is where .stapsdt.base was, since a prelinker moves both that and the probe. */
GArray *usdt_points_of(const struct elf_image *image, const char *provider, const char *name)
{
    HOLD_ELF_LOCK;
    Elf *elf = elf_image_elf(image);
    Elf_Data *notes = elf_getdata(elf_section_named(elf, ".note.stapsdt"), NULL);
    GArray *points = g_array_new(false, false, sizeof(struct usdt_point));
    GElf_Shdr section;
    uint64_t base =
        gelf_getshdr(elf_section_named(elf, ".stapsdt.base"), &section) ? section.sh_addr : 0;
    GElf_Nhdr header;

    for (size_t next = 0, owner, at; (next = gelf_getnote(notes, next, &header, &owner, &at));) {
        struct cursor note = cursor_over((const char *)notes->d_buf + at, header.n_descsz);
        uint64_t address = cursor_uint(&note, 8), old_base = cursor_uint(&note, 8);
        uint64_t semaphore = cursor_uint(&note, 8), moved = base && old_base ? base - old_base : 0;

        if (strcmp(cursor_string(&note), provider) != 0 || strcmp(cursor_string(&note), name) != 0)
            continue;

        struct usdt_point point = {address + moved, semaphore ? semaphore + moved : 0,
                                   cursor_string(&note)};

        g_array_append_val(points, point);
    }
    return points;
}

bool elf_image_has_usdt(const struct elf_image *image, const char *provider, const char *name)
{
    g_autoptr(GArray) points = usdt_points_of(image, provider, name);

    return points->len;
}
