/* x86-64's frames: a call pushes the return address. */
#include "arch/unwind.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <ucontext.h>

struct unwind_rule unwind_rule_of(uint64_t dwarf_register, int64_t cfa_offset, int64_t fp_offset)
{
    if ((dwarf_register != DWARF_SP && dwarf_register != DWARF_FP) ||
        cfa_offset != (int32_t)cfa_offset || fp_offset != (int32_t)fp_offset)
        return (struct unwind_rule){UNWIND_NONE};
    return (struct unwind_rule){
        .base = dwarf_register == DWARF_SP ? UNWIND_FROM_SP : UNWIND_FROM_FP,
        .cfa_offset = (int32_t)cfa_offset,
        .fp_offset = (int32_t)fp_offset,
    };
}

struct unwind_rule unwind_rule_of_frame(Dwarf_Frame *frame)
{
    const struct unwind_rule none = {UNWIND_NONE};
    Dwarf_Op room[3], *saved = NULL, *cfa = NULL;
    size_t saved_count = 0, cfa_count = 0;
    bool is_signal = false;

    if (dwarf_frame_info(frame, NULL, NULL, &is_signal) >= 0 && is_signal)
        return (struct unwind_rule){UNWIND_SIGNAL};
    /* libdw spells "undefined" as no operations in our own array. */
    if (dwarf_frame_register(frame, DWARF_RETURN_ADDRESS, room, &saved, &saved_count))
        return none;
    if (!saved_count && saved == room)
        return (struct unwind_rule){UNWIND_ROOT};

    int32_t pc_offset =
        saved_count == 2 && saved[1].atom == DW_OP_plus_uconst ? (int32_t)saved[1].number : 0;

    if (dwarf_frame_register(frame, DWARF_FP, room, &saved, &saved_count) ||
        dwarf_frame_cfa(frame, &cfa, &cfa_count))
        return none;

    /* Where rbp is saved: an operation that follows the CFA, which libdw pushes first. */
    const Dwarf_Op *place = saved_count == 2 ? &saved[1] : NULL;

    if (cfa_count == 2 && cfa[0].atom == DW_OP_breg0 + DWARF_FP && cfa[1].atom == DW_OP_deref &&
        place && place->atom == DW_OP_breg0 + DWARF_FP && !place->number)
        return (struct unwind_rule){UNWIND_REALIGNED, (int32_t)cfa[0].number};
    if (cfa_count != 1 || cfa[0].atom != DW_OP_bregx ||
        (saved_count && (!place || place->atom != DW_OP_plus_uconst)))
        return none;

    struct unwind_rule rule =
        unwind_rule_of(cfa[0].number, (int64_t)cfa[0].number2, place ? (int64_t)place->number : 0);

    rule.pc_offset = pc_offset == -8 ? 0 : pc_offset;
    return rule;
}

static bool read_stack(const struct stack_sample *frame, uint64_t address, uint64_t *word)
{
    struct cursor memory = cursor_at(frame->memory, address - frame->memory_address);

    *word = cursor_uint(&memory, sizeof(*word));
    return !memory.failed;
}

static bool leave_signal(struct stack_sample *frame)
{
    uint64_t registers = frame->sp + offsetof(ucontext_t, uc_mcontext.gregs), sp = 0;

    if (!read_stack(frame, registers + sizeof(greg_t) * REG_RSP, &sp) || sp <= frame->sp)
        return false;
    frame->sp = sp;
    return read_stack(frame, registers + sizeof(greg_t) * REG_RBP, &frame->fp) &&
           read_stack(frame, registers + sizeof(greg_t) * REG_RIP, &frame->pc);
}

bool unwind_step(struct stack_sample *frame, struct unwind_rule rule)
{
    if (rule.base == UNWIND_SIGNAL)
        return leave_signal(frame);
    if (rule.base == UNWIND_NONE || rule.base == UNWIND_SEARCH || rule.base == UNWIND_ROOT)
        return false;

    uint64_t cfa = (rule.base == UNWIND_FROM_SP ? frame->sp : frame->fp) + rule.cfa_offset;
    uint64_t saved_fp = rule.fp_offset ? cfa + rule.fp_offset : 0;

    if (rule.base == UNWIND_REALIGNED) {
        saved_fp = frame->fp;
        if (!read_stack(frame, cfa, &cfa))
            return false;
    }
    if (cfa <= frame->sp ||
        !read_stack(frame, cfa + (rule.pc_offset ? rule.pc_offset : -8), &frame->pc))
        return false;
    if (saved_fp && !read_stack(frame, saved_fp, &frame->fp))
        return false;
    frame->sp = cfa;
    return true;
}
