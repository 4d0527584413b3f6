/* What each register holds before each instruction of a function, in terms of the registers at
 * its entry. Stock runtimes have no symbols, so functions are recognised by what they do. */
#pragma once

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

/* A decoded function. It lives as long as its program. */
struct function {
    struct code_range range;
    const struct instruction *code;
    size_t count;
};

/* The functions of one ELF file, decoded and analysed on demand. */
typedef struct program Program;

/* `image` must outlive the result, which the caller owns. */
struct program *program_new(struct elf_image *image);
void program_free(struct program *program);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Program, program_free)

struct elf_image *program_image(const struct program *program);

/* The function that starts at `address`. NULL if none does, or if it is too long to be of use. */
const struct function *program_function(struct program *program, uint64_t address);

/* The body of an exported function, past any tail jumps, or NULL. */
const struct function *program_export(struct program *program, const char *name);

/* The functions whose bytes pass `filter`, in an array that the caller owns. */
typedef bool code_filter(struct cursor code, uint64_t address, const void *context);
GPtrArray *program_select(struct program *program, code_filter *filter, const void *context);

/* Likewise those that refer to a global, or to the first string that holds `text`. */
GPtrArray *program_select_by_global(struct program *program, uint64_t address);
GPtrArray *program_select_by_text(struct program *program, const char *text);

/* Likewise those that may call the function at `address`. */
GPtrArray *program_select_callers(struct program *program, uint64_t address);

/* The function that a table has `offset` bytes from a pointer to `name`, or NULL. */
const struct function *program_function_listed(struct program *program, const char *name,
                                               int offset);

/* The one function that refers to that string, or NULL. */
const struct function *program_function_with_text(struct program *program, const char *text);

/* The registers before instruction `index`. All are unknown where no known path leads. */
const struct registers *program_registers(struct program *program, const struct function *function,
                                          size_t index);

/* The index of the instruction that starts at `address`, or `function->count`. */
size_t function_index(const struct function *function, uint64_t address);

/* How many of the function's calls and tail jumps go to `target`. */
size_t function_calls_to(const struct function *function, uint64_t target);

/* The address of the global that instruction `index` has as its source, or 0. */
uint64_t program_global_read(struct program *program, const struct function *function,
                             size_t index);

/* The first in `function`, which may be NULL. */
uint64_t program_first_global_read(struct program *program, const struct function *function);
