/* What the code of Mono's small functions gives away. Each CPU's folder implements this. */
#pragma once

#include "arch/program.h"

/* The field of its first argument that an exported function reads first, or last. */
bool accessor_field(struct program *program, const char *name, bool is_last, uint32_t *offset);

/* These give addresses in the file, or 0. The first is of the global that an exported function
 * loads after `skipped` others. */
uint64_t accessor_global(struct program *program, const char *name, int skipped);
uint64_t accessor_unwind_cache(struct program *program);

/* The first text that an exported function refers to and that `accepts` takes, or "". */
const char *accessor_text(struct program *program, const char *name, bool (*accepts)(const char *));
