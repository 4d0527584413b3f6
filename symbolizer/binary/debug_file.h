/* Separate debug files, where distributions and objcopy put them. */
#pragma once

#include "process/process.h"

/* If the module lacks symbols or DWARF, looks for its debug file by build id and by debug link,
 * among the process's files and then ours, and adds that file's symbols. Only the first call acts.
 */
void debug_file_load(const struct process *process, const struct module *module);

/* The image owns both. Either may be NULL. */
struct debug_files {
    Elf *dwarf;  /* the image itself, or its debug file */
    Elf *shared; /* where dwz has put what several files had in common */
};

/* These need elf_lock. The caller frees the second's result, which is in hex, or "". */
struct debug_files debug_files_of(struct elf_image *image);
char *elf_build_id(Elf *elf);
