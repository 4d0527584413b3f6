/* CoreCLR describes the prologues of JIT and ReadyToRun code as Windows does, in a form of each
 * CPU's own. */
#pragma once

#include "arch/unwind.h"
#include "process/memory.h"

#define MAX_UNWIND_INFO_BYTES (4 + 2 * 255)

/* Of RUNTIME_FUNCTION, each a method's body or one of its funclets. They are relative to `base`. */
struct part_table {
    uint64_t base, address;
    uint32_t count;
};

struct code_range coreclr_part_range(struct memory_reader *reader, const struct part_table *table,
                                     uint32_t index);

/* The rule at `offset` bytes into a part. It does not hold inside an epilogue. */
struct unwind_rule coreclr_part_rule(struct memory_reader *reader, const struct part_table *table,
                                     uint32_t index, uint64_t offset);
/* The same from its UNWIND_INFO. */
struct unwind_rule coreclr_unwind_rule(struct cursor info, uint64_t offset);
