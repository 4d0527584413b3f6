/* The lines of an assembly's methods, from a portable PDB or from Mono's MDB. */
#pragma once

#include "metadata.h"

#include <allocbpf/location.h>

/* Takes over `fd`, which may be -1, and raises `module->lines` to what it makes of the file. The
 * caller owns the result, which is NULL unless the file is that very module's. */
struct symbol_file *symbol_file_open(int fd, struct event_module *module);

/* The same for the PDB that is embedded in an image, if there is one. */
struct symbol_file *symbol_file_of_image(const struct pe_image *image, struct event_module *module);

void symbol_file_free(struct symbol_file *file);
DEFINE_AUTOPTR(SymbolFile, symbol_file)

/* The last statement that begins by that IL offset, or else the method's first. Its texts are valid
 * until the next call. `file` may be NULL. */
struct source_line symbol_file_line(struct symbol_file *file, uint32_t token, uint32_t offset);
