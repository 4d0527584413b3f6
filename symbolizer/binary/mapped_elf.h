/* libelf over a file that someone else may cut short while we have it mapped, as cp does. */
#pragma once

#include <gelf.h>
#include <glib.h>
#include <stdint.h>

#define MAX_ELF_BYTES (UINT64_C(8) << 30)

/* Processes share their files, and threads do not share processes. So hold this for each call of
 * libelf or libdw, and for what an image makes on first use. It is recursive. */
GRecMutexLocker *elf_lock(void);
#define HOLD_ELF_LOCK                                                                              \
    G_GNUC_UNUSED g_autoptr(GRecMutexLocker) lock = elf_lock() /* for the block                    \
                                                                */

/* Returns NULL for a file that is no ELF file, or is larger than that. What is cut off later reads
 * as zeros. The caller ends the result, and then closes `fd`. */
Elf *mapped_elf_begin(int fd);

/* Gives back the memory that reading the file has taken. `elf` may be NULL. */
void mapped_elf_release_pages(Elf *elf);

/* The section with that name, or NULL if none has contents. */
Elf_Scn *elf_section_named(Elf *elf, const char *name);
/* The data of the next section of `type` after `*section`, which starts as NULL. */
Elf_Data *elf_next_section(Elf *elf, Elf_Scn **section, uint32_t type, GElf_Shdr *header);
