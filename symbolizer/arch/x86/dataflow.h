/* What each register holds before each instruction of a function, in terms of the registers at
 * its entry. */
#pragma once

#include "arch/program.h"
#include "x86.h"

enum value_kind {
    VALUE_UNKNOWN,
    VALUE_SUM,  /* `origin + offset`; a constant with CPU_NO_REGISTER */
    VALUE_LOAD, /* what was in memory at `origin + offset`, plus `addend` */
};

/* An origin that is no register: the place of the file's thread-local variables. */
#define ORIGIN_THREAD_LOCAL (CPU_NO_REGISTER + 1)

struct value {
    enum value_kind kind : 8;
    enum cpu_register origin : 8;
    int32_t addend;
    int64_t offset;
};

struct registers {
    struct value of[CPU_REGISTER_COUNT];
};

/* Every register holds itself. */
struct registers registers_at_entry(void);
void registers_step(struct registers *registers, const struct instruction *instruction);

/* The address in a memory operand. */
struct value registers_address(const struct registers *registers, const struct operand *operand);

/* A register that still holds what `origin` held at the entry, or CPU_NO_REGISTER. */
enum cpu_register registers_holder(const struct registers *registers, enum cpu_register origin);

bool value_is_constant(struct value value);
bool value_equal(struct value a, struct value b);

/* What the analysis of a function needs to know of its file. */
struct code_facts {
    struct elf_image *image;
    uint64_t no_return[3]; /* the commonest functions that never do, or 0 */
};

/* The registers before each instruction, in an array that the caller frees. */
struct registers *function_analyse(const struct function *function, const struct code_facts *facts);

/* The registers before instruction `index`. All are unknown where no known path leads. */
const struct registers *program_registers(struct program *program, const struct function *function,
                                          size_t index);

/* The address in `operand`, which is one of that instruction's. */
struct value program_address(struct program *program, const struct function *function, size_t index,
                             const struct operand *operand);
/* The function that a direct call or a tail jump goes to, or NULL. */
const struct function *program_callee(struct program *program, const struct instruction *call);

/* The index of the instruction that starts at `address`, or `function->count`. */
size_t function_index(const struct function *function, uint64_t address);

/* The address of the global that instruction `index` has as its source, or 0. */
uint64_t program_global_read(struct program *program, const struct function *function,
                             size_t index);
