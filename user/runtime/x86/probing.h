/* From instructions to probe points, for the finders that read a runtime's machine code. */
#pragma once

#include "arch/x86/dataflow.h"
#include "runtime.h"

/* Makes a point on `jump` count only one of its ways. Returns false for another kind of jump than
 * je, jne and jbe. */
static inline bool probe_on_way(struct probe_point *point, const struct instruction *jump,
                                bool is_taken)
{
    const uint8_t carry = 0x01, zero = 0x40;

    point->flags = jump->opcode == OP_JBE ? carry | zero : zero;
    point->needs_flag = is_taken == (jump->opcode != OP_JNE);
    return jump->opcode == OP_JE || jump->opcode == OP_JNE || jump->opcode == OP_JBE;
}

/* How a probe reads `value`, which is in terms of the registers there. A global is one of `module`.
 * Returns false if it cannot. */
bool runtime_argument_of(struct value value, const struct module *module,
                         struct probe_argument *argument);

/* Adds a probe on `instruction`, if it is cheap to probe and the process holds the same code as
 * the file. Otherwise sets `error` to the check that failed. */
bool runtime_add_probe(struct runtime *runtime, const struct module *module,
                       const struct instruction *instruction, const struct probe_point *point,
                       GError **error);

/* The same on the first instruction after `index` that is cheap to probe, if nothing
 * on the way changes the register of the point's subject. */
bool runtime_add_probe_after(struct runtime *runtime, const struct module *module,
                             const struct function *function, size_t index,
                             const struct probe_point *point, GError **error);
