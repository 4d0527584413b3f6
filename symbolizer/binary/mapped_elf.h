/* libelf over a file that someone else may cut short while we have it mapped, as cp does. */
#pragma once

#include <libelf.h>
#include <stdint.h>

#define MAX_ELF_BYTES (UINT64_C(8) << 30)

/* Returns NULL for a file that is no ELF file, or is larger than that. What is cut off later reads
 * as zeros. The caller ends the result, and then closes `fd`. */
Elf *mapped_elf_begin(int fd);
