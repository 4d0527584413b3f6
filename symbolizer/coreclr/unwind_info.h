/* CoreCLR describes the prologues of JIT and ReadyToRun code as Windows does, with UNWIND_INFO. */
#pragma once

#include "unwind.h"

#define MAX_UNWIND_INFO_BYTES (4 + 2 * 255)

/* The rule at `offset` bytes into the code. It does not hold inside an epilogue. */
struct unwind_rule coreclr_unwind_rule(struct cursor info, uint64_t offset);
