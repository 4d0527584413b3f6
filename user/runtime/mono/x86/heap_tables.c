/* The globals that lead to all of SGen's heap, from the code that walks it. */
#include "guards.h"
#include "mono/sgen_layout.h"

#include <allocbpf/error.h>

#define MAX_LOOKUP_BYTES 128

/* The function behind mono_gc_register_root loops over the tables: it takes the address of the
 * first, and then that of their end, or where the loop is unrolled that of the second. */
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
        if ((uint64_t)address.offset == previous + ROOT_TABLES * sizeof(struct hash_table) ||
            (uint64_t)address.offset == previous + sizeof(struct hash_table))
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

/* The first global that it reads or takes the address of. */
static uint64_t first_global(const struct function *function)
{
    uint64_t global = 0;

    for (size_t i = 0; function && i < function->count && !global; i++)
        global = x86_global(&function->code[i].second);
    return global;
}

/* mono_gc_pending_finalizers calls one function, which takes the addresses of both queues. */
static void find_finalizer_queues(struct program *program, struct sgen_tables *tables)
{
    const struct function *exported = program_export(program, "mono_gc_pending_finalizers"),
                          *inner = NULL;
    size_t found = 0;

    for (size_t i = 0; exported && i < exported->count && !inner; i++)
        inner = program_callee(program, &exported->code[i]);
    for (size_t i = 0; inner && i < inner->count && found < G_N_ELEMENTS(tables->finalizer_queues);
         i++) {
        if (inner->code[i].opcode == OP_LEA && x86_global(&inner->code[i].second))
            tables->finalizer_queues[found++] = x86_global(&inner->code[i].second);
    }
}

/* mono_gc_walk_heap clears the nursery's free fragments and scans it, calls the major collector's
 * iterator through a pointer, and then that of the large objects. Returns its callback. */
static const struct function *read_walk(struct program *program, struct sgen_tables *tables)
{
    const struct function *walk = program_export(program, "mono_gc_walk_heap"), *callback = NULL;
    size_t size = 0;

    for (size_t i = 0; walk && i < walk->count && !tables->large_objects; i++) {
        const struct instruction *instruction = &walk->code[i];
        struct value pointer = program_address(program, walk, i, &instruction->first);
        uint64_t global = instruction->opcode == OP_LEA ? x86_global(&instruction->second) : 0;

        if (global && program_function(program, global))
            callback = program_function(program, global);
        else if (global && !tables->nursery)
            tables->nursery = global;
        if (instruction->opcode != OP_CALL)
            continue;
        if (!tables->free_fragments)
            tables->free_fragments = first_global(program_callee(program, instruction));
        else if (tables->block_iterator)
            tables->large_objects =
                first_table(program, program_callee(program, instruction), &size);
        else if (!x86_target(instruction) && value_is_constant(pointer))
            tables->block_iterator = (uint64_t)pointer.offset;
    }
    tables->are_large_linked = size == sizeof(uint64_t);
    return callback;
}

bool sgen_find_tables(struct program *program, struct sgen_tables *tables, GError **error)
{
    *tables = (struct sgen_tables){
        .roots = find_roots(program),
        .is_world_stopped = program_first_global_read(
            program, program_function_with_text(program, "Why are we stopping a stopped world?"))};
    tables->complex_descriptors = find_complex_descriptors(program, read_walk(program, tables));
    find_finalizer_queues(program, tables);
    return (tables->large_objects && tables->complex_descriptors && tables->roots &&
            tables->nursery && tables->is_world_stopped && tables->finalizer_queues[1]) ||
           fail(error, ERROR_FAILED, "the tables of its heap were not found");
}

/* It begins by reading that list. */
uint64_t sgen_find_blocks(struct program *program, uint64_t iterator)
{
    size_t size = 0;
    uint64_t list = first_table(program, program_function(program, iterator), &size);

    return size == sizeof(uint32_t) ? list : 0;
}
