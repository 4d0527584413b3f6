/* The functions in a file's machine code. Stock runtimes have no symbols, so functions are
 * recognised by what they do. Each CPU's folder implements this, and only its finders look at
 * instructions. */
#pragma once

#include "binary/elf_image.h"

struct instruction;

/* A decoded function. It lives as long as its program. */
struct function {
    struct code_range range;
    const struct instruction *code;
    size_t count;
};

/* The functions of one ELF file, decoded and analysed on demand. */
struct program;

/* `image` must outlive the result, which the caller owns. */
struct program *program_new(struct elf_image *image);
void program_free(struct program *program);
DEFINE_AUTOPTR(Program, program)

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

/* Likewise those that hold these bytes, and those that may call a C++ method by its slot. */
GPtrArray *program_select_by_bytes(struct program *program, const void *bytes, size_t size);
GPtrArray *program_select_virtual_callers(struct program *program, unsigned slot);

/* The function that a table has `offset` bytes from a pointer to `name`, or NULL. */
const struct function *program_function_listed(struct program *program, const char *name,
                                               int offset);

/* The one function that refers to that string, or NULL. */
const struct function *program_function_with_text(struct program *program, const char *text);

/* How many of the function's calls and tail jumps go to `target`. */
size_t function_calls_to(const struct function *function, uint64_t target);
/* The address of the first global that `function` reads, or 0. `function` may be NULL. */
uint64_t program_first_global_read(struct program *program, const struct function *function);

struct code_reference {
    enum {
        REFERENCE_CALL,
        REFERENCE_JUMP,
        REFERENCE_ADDRESS
    } kind;
    uint64_t target;
};

/* Moves on to the next direct call, far jump or load of an address. It does not decode, and so also
 * gives some that are not there, with targets by chance. Returns false at the end. */
bool code_next_reference(struct cursor *code, uint64_t address, struct code_reference *reference);

/* Takes a direct call from `code`, whose bytes begin at `address`, and returns its target. */
uint64_t code_take_call(struct cursor *code, uint64_t address);
