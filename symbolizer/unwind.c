#include "unwind.h"

#include <ucontext.h>

struct unwind_rule unwind_rule_of(uint64_t dwarf_register, int64_t cfa_offset, int64_t bp_offset)
{
    if ((dwarf_register != DWARF_RSP && dwarf_register != DWARF_RBP) ||
        cfa_offset != (int32_t)cfa_offset || bp_offset != (int32_t)bp_offset)
        return (struct unwind_rule){UNWIND_NONE};
    return (struct unwind_rule){
        .base = dwarf_register == DWARF_RSP ? UNWIND_FROM_SP : UNWIND_FROM_BP,
        .cfa_offset = (int32_t)cfa_offset,
        .bp_offset = (int32_t)bp_offset,
    };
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
    return read_stack(frame, registers + sizeof(greg_t) * REG_RBP, &frame->bp) &&
           read_stack(frame, registers + sizeof(greg_t) * REG_RIP, &frame->pc);
}

bool unwind_step(struct stack_sample *frame, struct unwind_rule rule)
{
    if (rule.base == UNWIND_SIGNAL)
        return leave_signal(frame);
    if (rule.base == UNWIND_NONE || rule.base == UNWIND_SEARCH || rule.base == UNWIND_ROOT)
        return false;

    uint64_t cfa = (rule.base == UNWIND_FROM_SP ? frame->sp : frame->bp) + rule.cfa_offset;
    uint64_t saved_bp = rule.bp_offset ? cfa + rule.bp_offset : 0;

    if (rule.base == UNWIND_REALIGNED) {
        saved_bp = frame->bp;
        if (!read_stack(frame, cfa, &cfa))
            return false;
    }
    if (cfa <= frame->sp ||
        !read_stack(frame, cfa + (rule.pc_offset ? rule.pc_offset : -8), &frame->pc))
        return false;
    if (saved_bp && !read_stack(frame, saved_bp, &frame->bp))
        return false;
    frame->sp = cfa;
    return true;
}
