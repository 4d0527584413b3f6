/* One step of unwinding. Every source of unwind data is reduced to this small rule, since the code
 * that we meet finds its frame from SP or FP alone. Each CPU's folder has the functions. */
#pragma once

#include "code_range.h"

#include <allocbpf/cpu.h>
#include <allocbpf/symbolizer.h>

#define MAX_EPILOGUE_BYTES 24
#define MAX_CALL_BYTES 7

enum unwind_base {
    UNWIND_NONE, /* no rule is known */
    UNWIND_FROM_SP,
    UNWIND_FROM_FP,
    UNWIND_REALIGNED, /* the CFA is stored at FP + cfa_offset, and the caller's FP at FP */
    UNWIND_SIGNAL, /* the kernel has saved the registers of the code that it interrupted, at SP */
    UNWIND_SEARCH, /* a stub: the return address is among the top few words */
    UNWIND_GUESS,  /* as UNWIND_FROM_FP, if this code keeps a frame pointer */
    UNWIND_ROOT,   /* the thread's first frame */
};

/* The canonical frame address (CFA) is the caller's SP. */
struct unwind_rule {
    enum unwind_base base;
    int32_t cfa_offset;
    int32_t fp_offset; /* from the CFA to the caller's FP; 0 if the register still holds it */
    int32_t pc_offset; /* from the CFA to the return address; 0 if that is where a call leaves it */
};

struct Dwarf_Frame_s;

/* The rule for `CFA = DWARF register + cfa_offset`, and for a row of libdw's. UNWIND_NONE if it
 * cannot be expressed. */
struct unwind_rule unwind_rule_of(uint64_t dwarf_register, int64_t cfa_offset, int64_t fp_offset);
struct unwind_rule unwind_rule_of_frame(struct Dwarf_Frame_s *frame);

/* Moves `frame` to its caller. Returns false if the rule or the stack's copy does not reach. */
bool unwind_step(struct stack_sample *frame, struct unwind_rule rule);

/* `code` is at `address`. If it is an epilogue, which returns or jumps out of `function`, gives the
 * rule there; else UNWIND_NONE. `function` may be empty, if its bounds are not known. */
struct unwind_rule unwind_epilogue_rule(struct cursor code, uint64_t address,
                                        struct code_range function);
/* The rule for code that keeps a frame pointer, also while it is setting that up. `code` is empty
 * for a caller. */
struct unwind_rule unwind_frame_pointer_rule(struct cursor code);
/* Whether a return address can follow these bytes. */
bool code_ends_in_call(const uint8_t bytes[static MAX_CALL_BYTES]);
