/* CoreCLR's maps from native code to IL, and its inline trees. See docs/internals/lines.md. */
#pragma once

#include "lines/il_map.h"
#include "process/memory.h"

/* These fill in the span for `code->native_offset`. The first takes the address of a JIT-compiled
 * method's debug information, and also finds its tree. The second takes a ReadyToRun image's
 * header, and the index of the method's first RUNTIME_FUNCTION. */
void coreclr_map_jit_code(const struct memory *memory, unsigned major, uint64_t address,
                          struct il_code *code);
void coreclr_map_precompiled_code(const struct memory *memory, uint64_t base, uint64_t header,
                                  uint32_t index, struct il_code *code);

/* Both put what they can decode into empty arrays. `rows` is of struct il_row. */
void coreclr_decode_map(struct cursor bytes, bool is_packed, GArray *rows);
void coreclr_decode_tree(struct cursor bytes, unsigned major, struct inline_tree *tree);

/* The index of a MethodDef's first part in such an image, or UINT32_MAX. */
uint32_t coreclr_precompiled_part(const struct memory *memory, uint64_t base, uint64_t header,
                                  uint32_t token);
