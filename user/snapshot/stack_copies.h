/* The registers and the stack of each thread that may hold references. Nothing says which of their
 * words do, so every one that points into an object counts. */
#pragma once

#include "heap_reader.h"

#include <allocbpf/symbolizer.h>

struct stack_copy {
    struct thread_registers registers;
    uint64_t address;
    GByteArray *bytes;
    GArray *frames; /* struct stack_frame, once it has been unwound */
    bool is_whole;  /* those reach its first */
    bool is_precise;
};

/* A struct stack_copy for those of the struct thread_registers. The caller owns the result. */
GArray *stack_copies_take(const struct heap_reader *reader, const GArray *threads);

/* "a thread's stack, in Shop.Program.Main", for the word at that address, or with 0 for a register.
 * The caller frees the result, which is NULL if the runtime keeps no references there. */
char *stack_copy_root_name(struct stack_copy *stack, struct symbolizer *symbolizer,
                           uint64_t address);
