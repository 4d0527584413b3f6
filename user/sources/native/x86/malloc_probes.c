/* A block's address is known only as its function returns. A uretprobe would swap the return
 * address, and under a container's seccomp filter it can kill the process, so each `ret` is probed.
 */
#include "native/malloc_probes.h"

#include "arch/x86/dataflow.h"

#define MAX_TAIL_CALLS 2

struct finder {
    const struct module *libc;
    struct program *program;
    GArray *probes;
    GHashTable *seen; /* a set of functions */
};

static bool add_probe(const struct finder *finder, const struct instruction *instruction,
                      const struct probe_point *point)
{
    struct probe probe = {*point, finder->libc};

    return finder->probes->len < MAX_POINTS_PER_TARGET &&
           elf_image_offset_of(finder->libc->image, instruction->address, &probe.file_offset) &&
           g_array_append_val(finder->probes, probe);
}

static bool add_returns(const struct finder *finder, const struct function *function,
                        const struct probe_point *point, int depth)
{
    bool is_whole = function;

    if (!function || !g_hash_table_add(finder->seen, (void *)function))
        return is_whole;
    for (size_t i = 0; i < function->count; i++) {
        const struct instruction *instruction = &function->code[i];
        const struct function *next =
            x86_is_jump(instruction) && depth < MAX_TAIL_CALLS
                ? program_function(finder->program, x86_target(instruction))
                : NULL;

        if (instruction->opcode == OP_RET)
            is_whole &= add_probe(finder, instruction, point);
        else if (next)
            is_whole &= add_returns(finder, next, point, depth + 1);
    }
    return is_whole;
}

static bool add_entry(const struct finder *finder, const struct function *function)
{
    for (size_t i = 0; function && i < function->count; i++) {
        if (x86_is_emulated(&function->code[i]))
            return add_probe(finder, &function->code[i],
                             &(struct probe_point){PROBE_FREE, .subject.reg = ARG(0)});
        if (function->code[i].written & 1U << ARG(0))
            break;
    }
    return false;
}

/* The other ways to ask for aligned memory all end in the body of memalign. */
bool malloc_find_probes(const struct module *libc, GArray *probes)
{
    static const char *const allocators[] = {"malloc", "calloc", "realloc", "memalign"};
    g_autoptr(Program) program = program_new(libc->image);
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    const struct finder finder = {libc, program, probes, seen};
    struct probe_point point = {PROBE_BLOCK, .subject.reg = REG_RESULT};
    bool is_whole = add_entry(&finder, program_export(program, "free")) &&
                    add_entry(&finder, program_export(program, "realloc"));

    for (size_t i = 0; i < G_N_ELEMENTS(allocators); i++)
        is_whole &= add_returns(&finder, program_export(program, allocators[i]), &point, 0);
    point.role = PROBE_MAPPING;
    point.size.reg = ARG(1);
    is_whole &= add_returns(&finder, program_export(program, "mmap"), &point, MAX_TAIL_CALLS);
    point.size.reg = ARG(2);
    return is_whole &&
           add_returns(&finder, program_export(program, "mremap"), &point, MAX_TAIL_CALLS);
}
