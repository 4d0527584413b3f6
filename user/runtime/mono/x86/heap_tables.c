/* The globals that lead to all of SGen's heap, from the code that walks it. */
#include "guards.h"
#include "mono/sgen_layout.h"

#include <allocbpf/error.h>

#define MAX_LOOKUP_BYTES 128

/* The function behind mono_gc_register_root loops over the tables: it takes the address of the
 * first, and from that makes the address of their end. */
static uint64_t find_roots(struct program *program)
{
    const struct function *exported = program_export(program, "mono_gc_register_root"),
                          *inner = NULL;
    uint64_t previous = 0;

    for (size_t i = 0; exported && i < exported->count && !inner; i++)
        inner = program_function(program, x86_target(&exported->code[i]));
    for (size_t i = 0; inner && i < inner->count; i++) {
        struct value address = program_address(program, inner, i, &inner->code[i].second);

        if (inner->code[i].opcode != OP_LEA || !value_is_constant(address))
            continue;
        if ((uint64_t)address.offset == previous + ROOT_TABLES * sizeof(struct hash_table))
            return previous;
        previous = (uint64_t)address.offset;
    }
    return 0;
}

/* The first global that a function reads, and its size. An array list's is its capacity. */
static uint64_t first_table(struct program *program, const struct function *function, size_t *size)
{
    for (size_t i = 0; function && i < function->count; i++) {
        uint64_t global = program_global_read(program, function, i);

        *size = function->code[i].second.size;
        if (global)
            return *size == sizeof(uint32_t) ? global - ARRAY_LIST_CAPACITY : global;
    }
    return 0;
}

/* The walk's callback decodes descriptors, and one small callee looks up the complex ones. */
static uint64_t find_complex_descriptors(struct program *program, const struct function *callback)
{
    for (size_t i = 0; callback && i < callback->count; i++) {
        const struct function *callee = callback->code[i].opcode == OP_CALL
                                            ? program_callee(program, &callback->code[i])
                                            : NULL;
        size_t size = 0;
        uint64_t table = callee && callee->range.size < MAX_LOOKUP_BYTES
                             ? first_table(program, callee, &size)
                             : 0;

        if (table && size == sizeof(uint32_t))
            return table;
    }
    return 0;
}

/* mono_gc_walk_heap takes its callback's address, and in the end calls the major collector's
 * iterator through a pointer, and then that of the large objects. */
bool sgen_find_tables(const struct runtime_code *code, struct sgen_tables *tables, GError **error)
{
    struct program *program = code->program;
    const struct function *walk = program_export(program, "mono_gc_walk_heap");
    uint64_t bias = code->module->bias, callback = 0, iterator = 0, large = 0;
    size_t size = 0;

    for (size_t i = 0; walk && i < walk->count && !large; i++) {
        const struct instruction *instruction = &walk->code[i];
        struct value pointer = program_address(program, walk, i, &instruction->first);

        if (instruction->opcode == OP_LEA && !callback)
            callback = x86_global(&instruction->second);
        else if (instruction->opcode == OP_CALL && iterator)
            large = first_table(program, program_callee(program, instruction), &size);
        else if (instruction->opcode == OP_CALL && !x86_target(instruction) &&
                 value_is_constant(pointer))
            iterator = (uint64_t)pointer.offset;
    }

    uint64_t complex = find_complex_descriptors(program, program_function(program, callback));
    uint64_t roots = find_roots(program);

    *tables = (struct sgen_tables){bias + iterator, bias + large, bias + complex, bias + roots,
                                   size == sizeof(uint64_t)};
    return (large && complex && roots) ||
           fail(error, ERROR_FAILED, "the tables of its heap were not found");
}

/* It begins by reading that list. */
uint64_t sgen_find_blocks(struct program *program, uint64_t iterator)
{
    size_t size = 0;
    uint64_t list = first_table(program, program_function(program, iterator), &size);

    return size == sizeof(uint32_t) ? list : 0;
}
