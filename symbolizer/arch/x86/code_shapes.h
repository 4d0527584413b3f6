/* What a few bytes of x86-64 code say about the stack, where unwind data says nothing. They are
 * matched as bytes, since a disassembler stops at instructions that it does not know. */
#pragma once

#include "binary/elf_image.h"

#define MAX_EPILOGUE_BYTES 24
#define MAX_CALL_BYTES 7

/* `code` is at `address`. If it is pops and then a return, or a jump out of `function`, gives the
 * rule there; else UNWIND_NONE. `function` may be empty, if its bounds are not known. */
struct unwind_rule x86_epilogue_rule(struct cursor code, uint64_t address,
                                     struct code_range function);

/* The rule for code that keeps a frame pointer, also while it is setting that up. `code` is empty
 * for a caller. */
struct unwind_rule x86_frame_pointer_rule(struct cursor code);

/* Whether a return address can follow these bytes. */
bool x86_ends_in_call(const uint8_t bytes[static MAX_CALL_BYTES]);

/* Whether `code` begins with an integer division. */
bool x86_is_division(struct cursor code);
