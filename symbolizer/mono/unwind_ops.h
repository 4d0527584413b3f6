/* Mono describes its frames with a subset of DWARF's call frame instructions and one of its own,
 * bare of any CIE or FDE, so libdw cannot read them. */
#pragma once

#include "arch/unwind.h"

/* The rule at `code_offset` bytes into a method, anywhere but in its epilogue. */
struct unwind_rule mono_unwind_rule(struct cursor ops, uint64_t code_offset);
