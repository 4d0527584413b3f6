/* x86-64 instructions, decoded by capstone and cut down to what finding probe points needs. */
#pragma once

#include "binary/elf_image.h"

#include <allocbpf/probe.h>

enum opcode {
    OP_OTHER,
    OP_MOV, /* also with zero or sign extension */
    OP_LEA,
    OP_XOR,
    OP_ADD,
    OP_SUB,
    OP_CMP,
    OP_TEST,
    OP_PUSH,
    OP_NOP, /* also endbr64 */
    OP_CALL,
    OP_JMP, /* the jumps are from here to OP_OTHER_JCC */
    OP_JE,
    OP_JNE,
    OP_JA, /* these four compare without sign */
    OP_JAE,
    OP_JB,
    OP_JBE,
    OP_OTHER_JCC,
    OP_RET,
    OP_TRAP,
};

enum operand_kind {
    OPERAND_OTHER,
    OPERAND_REGISTER,
    OPERAND_IMMEDIATE,
    OPERAND_MEMORY, /* [reg + value]; rip-relative ones have CPU_NO_REGISTER and their address */
    OPERAND_THREAD_LOCAL, /* fs:[value] */
};

struct operand {
    enum operand_kind kind : 8;
    enum cpu_register reg : 8;
    uint8_t size;
    int64_t value;
};

struct instruction {
    uint64_t address;
    enum opcode opcode : 8;
    uint8_t length;
    bool has_size_prefix;
    uint32_t written;             /* a bit for each enum cpu_register */
    struct operand first, second; /* in Intel's order: destination, source */
};

/* Decodes `code`, which lies at `address`, up to its end or to the first bytes that are no
 * instruction. Returns an array of struct instruction, which the caller owns. */
GArray *x86_decode(struct cursor code, uint64_t address);

/* As "eax", for its low bits. CPU_NO_REGISTER for any other name. */
enum cpu_register x86_register_named(const char *name);

/* Where a direct call or jump goes; 0 for any other instruction. */
uint64_t x86_target(const struct instruction *instruction);

bool x86_is_jump(const struct instruction *instruction);

/* The address in a rip-relative operand, or 0. */
uint64_t x86_global(const struct operand *operand);

/* Whether the kernel emulates the instruction under a uprobe. It single-steps the others, at ten
 * times the cost. */
bool x86_is_emulated(const struct instruction *instruction);

/* A quick test that needs no decoding: could `code` hold a mov, lea, cmp or inc whose rip-relative
 * operand is in [low, high)? */
bool x86_may_refer_to(struct cursor code, uint64_t address, uint64_t low, uint64_t high);

/* The same as a code_filter, for a call through an unsigned slot of a C++ vtable. Slots below 16
 * are encoded differently, and are not seen. */
bool x86_may_call_virtual(struct cursor code, uint64_t address, const void *slot);

bool x86_calls_virtual(const struct instruction *instruction, unsigned slot);

/* A quick test for a subtraction of two registers, and soon after it a comparison of two. */
bool x86_may_compare_difference(struct cursor code);

/* Whether `code` begins with an integer division. */
bool x86_is_division(struct cursor code);
