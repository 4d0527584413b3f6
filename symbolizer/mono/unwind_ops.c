/* Mono describes its frames with a subset of DWARF's call frame instructions and one of its own,
 * bare of any CIE or FDE, so libdw cannot read them. */
#include "layout.h"

#include <dwarf.h>

#define CFA_ADVANCE_TO_EPILOGUE 0x1c
#define OPERAND_MASK 0x3f
#define DATA_FACTOR ((uint64_t)-8)

/* Unsigned, so that hostile operands wrap around. */
struct frame_state {
    uint64_t cfa_register, cfa_offset, fp_offset;
};

struct machine {
    struct frame_state state, remembered; /* Mono remembers one state at most */
    uint64_t position;
};

static void save_register(struct frame_state *state, uint64_t reg, uint64_t factored_offset)
{
    if (reg == DWARF_FP)
        state->fp_offset = factored_offset * DATA_FACTOR;
}

/* Returns false for an instruction that Mono does not write. */
static bool execute(struct machine *machine, unsigned op, struct cursor *ops)
{
    struct frame_state *state = &machine->state;
    uint64_t reg;

    switch (op > OPERAND_MASK ? op & ~OPERAND_MASK : op) {
    case DW_CFA_advance_loc:
        machine->position += op & OPERAND_MASK;
        return true;
    case DW_CFA_advance_loc1:
    case DW_CFA_advance_loc2:
    case DW_CFA_advance_loc4:
        machine->position += cursor_uint(ops, 1U << (op - DW_CFA_advance_loc1));
        return true;
    case DW_CFA_offset:
        save_register(state, op & OPERAND_MASK, cursor_uleb(ops));
        return true;
    case DW_CFA_offset_extended:
    case DW_CFA_offset_extended_sf:
        reg = cursor_uleb(ops);
        save_register(state, reg, cursor_leb128(ops, op == DW_CFA_offset_extended_sf));
        return true;
    case DW_CFA_same_value:
        save_register(state, cursor_uleb(ops), 0);
        return true;
    case DW_CFA_def_cfa:
        state->cfa_register = cursor_uleb(ops);
        state->cfa_offset = cursor_uleb(ops);
        return true;
    case DW_CFA_def_cfa_register:
        state->cfa_register = cursor_uleb(ops);
        return true;
    case DW_CFA_def_cfa_offset:
        state->cfa_offset = cursor_uleb(ops);
        return true;
    case DW_CFA_remember_state:
        machine->remembered = *state;
        return true;
    case DW_CFA_restore_state:
        *state = machine->remembered;
        return true;
    default:
        return op == DW_CFA_nop;
    }
}

struct unwind_rule mono_unwind_rule(struct cursor ops, uint64_t code_offset)
{
    struct machine machine = {.state = {DWARF_SP, CPU_CFA_AT_ENTRY}};

    while (cursor_left(&ops) && machine.position <= code_offset) {
        unsigned op = (unsigned)cursor_uint(&ops, 1);

        /* The epilogue is known by its bytes, and the code after it is like that before it. */
        if (op == CFA_ADVANCE_TO_EPILOGUE)
            break;
        ops.failed |= !execute(&machine, op, &ops);
    }
    if (ops.failed)
        return (struct unwind_rule){UNWIND_NONE};
    return unwind_rule_of(machine.state.cfa_register, (int64_t)machine.state.cfa_offset,
                          (int64_t)machine.state.fp_offset);
}
