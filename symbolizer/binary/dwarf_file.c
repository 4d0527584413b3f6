#include "dwarf_file.h"

#include <elfutils/libdwelf.h>

static size_t all_inflated_bytes;

/* libdw inflates every section that it knows. */
static uint64_t bytes_to_inflate(Elf *elf)
{
    uint64_t total = 0;
    size_t names = 0;
    GElf_Shdr header;
    GElf_Chdr packed;

    elf_getshdrstrndx(elf, &names);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        const char *name =
            gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : NULL;
        ssize_t gnu_size =
            name && g_str_has_prefix(name, ".z") ? dwelf_scn_gnu_compressed_size(section) : 0;

        total += MIN((uint64_t)MAX(gnu_size, 0), UINT32_MAX);
        if (gelf_getchdr(section, &packed))
            total += MIN(packed.ch_size, UINT32_MAX);
    }
    return total;
}

static struct cursor section_of(Elf *elf, const char *name)
{
    Elf_Scn *section = elf_section_named(elf, name);

    if (section)
        elf_compress(section, 0, 0); /* which fails if it is not compressed */

    const Elf_Data *data = elf_getdata(section, NULL);

    return data ? cursor_over(data->d_buf, data->d_size) : (struct cursor){0};
}

bool dwarf_file_init(struct dwarf_file *file, Elf *elf)
{
    uint64_t size = elf ? bytes_to_inflate(elf) : 0;

    *file = (struct dwarf_file){0};
    if (!elf || size > MAX_INFLATED_BYTES - all_inflated_bytes)
        return false;
    all_inflated_bytes += size;
    *file = (struct dwarf_file){elf, size, section_of(elf, ".debug_info")};
    file->sections =
        (struct line_sections){section_of(elf, ".debug_line"), section_of(elf, ".debug_line_str"),
                               section_of(elf, ".debug_str")};
    return file->info.size > 0;
}

void dwarf_file_clear(struct dwarf_file *file)
{
    all_inflated_bytes -= file->inflated_bytes;
    *file = (struct dwarf_file){0};
}

static bool names_shared_file(Dwarf *dwarf)
{
    return dwelf_dwarf_gnu_debugaltlink(dwarf, &(const char *){NULL}, &(const void *){NULL}) != 0;
}

bool dwarf_file_begin(struct dwarf_file *file, struct dwarf_file *shared)
{
    file->dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
    if (!file->dwarf || !names_shared_file(file->dwarf))
        return file->dwarf != NULL;
    /* Unless it is given that file, libdw opens the path that is named, whatever is there. */
    shared->dwarf = shared->elf ? dwarf_begin_elf(shared->elf, DWARF_C_READ, NULL) : NULL;
    if (!shared->dwarf || names_shared_file(shared->dwarf))
        return false;
    dwarf_setalt(file->dwarf, shared->dwarf);
    return true;
}

void dwarf_file_end(struct dwarf_file *file, struct dwarf_file *shared)
{
    dwarf_end(g_steal_pointer(&file->dwarf));
    dwarf_end(g_steal_pointer(&shared->dwarf));
    mapped_elf_release_pages(file->elf);
    mapped_elf_release_pages(shared->elf);
}

struct cursor dwarf_file_text(const struct dwarf_file *file, const char *text)
{
    const struct cursor homes[] = {file->info, file->sections.str, file->sections.line_str};

    for (size_t i = 0; text && i < G_N_ELEMENTS(homes); i++) {
        if ((uintptr_t)text - (uintptr_t)homes[i].bytes < homes[i].size)
            return cursor_at(homes[i], (uintptr_t)text - (uintptr_t)homes[i].bytes);
    }
    return (struct cursor){0};
}
