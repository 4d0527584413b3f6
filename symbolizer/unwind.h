/* One step of unwinding on x86-64. Every source of unwind data is reduced to this small rule,
 * since the code that we meet finds its frame from rsp or rbp alone. */
#pragma once

#include <allocbpf/symbolizer.h>

/* DWARF's numbers for the registers that matter. */
enum {
    DWARF_RBP = 6,
    DWARF_RSP = 7,
    DWARF_RETURN_ADDRESS = 16,
};

enum unwind_base {
    UNWIND_NONE, /* no rule is known */
    UNWIND_FROM_SP,
    UNWIND_FROM_BP,
    UNWIND_REALIGNED, /* the CFA is stored at rbp + cfa_offset, and the caller's rbp at rbp */
    UNWIND_SIGNAL, /* the kernel has saved the registers of the code that it interrupted, at rsp */
    UNWIND_SEARCH, /* a stub: the return address is among the top few words */
    UNWIND_GUESS,  /* as UNWIND_FROM_BP, if this code keeps a frame pointer */
    UNWIND_ROOT,   /* the thread's first frame */
};

/* The canonical frame address (CFA) is the caller's rsp. */
struct unwind_rule {
    enum unwind_base base;
    int32_t cfa_offset;
    int32_t bp_offset; /* from the CFA to the caller's rbp; 0 if rbp still holds it */
    int32_t pc_offset; /* from the CFA to the return address; 0 if that lies just below, as usual */
};

/* The rule for `CFA = DWARF register + cfa_offset`, or UNWIND_NONE if it cannot be expressed. */
struct unwind_rule unwind_rule_of(uint64_t dwarf_register, int64_t cfa_offset, int64_t bp_offset);

/* Moves `frame` to its caller. Returns false if the rule or the copy of the stack does not reach.
 */
bool unwind_step(struct stack_sample *frame, struct unwind_rule rule);
