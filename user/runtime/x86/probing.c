#include "probing.h"

#include <allocbpf/error.h>
#include <inttypes.h>

#define MAX_INSTRUCTION_BYTES 15
#define BREAKPOINT 0xcc

bool runtime_argument_of(struct value value, const struct module *module,
                         struct probe_argument *argument)
{
    *argument =
        (struct probe_argument){value.origin, value.kind == VALUE_LOAD, .offset = value.offset};
    if (value.kind == VALUE_LOAD && value.origin == CPU_NO_REGISTER)
        argument->offset += (int64_t)module->bias;
    return value.kind && !value.addend && value.origin != ORIGIN_THREAD_LOCAL;
}

static bool is_same_in_process(const struct process *process, const struct module *module,
                               const struct instruction *instruction)
{
    struct cursor file = elf_image_bytes(module->image, instruction->address);
    const uint8_t *expected = cursor_take(&file, instruction->length);
    uint8_t live[MAX_INSTRUCTION_BYTES];

    if (!expected || instruction->length > sizeof(live) ||
        !process_read(process, module->bias + instruction->address, live, instruction->length))
        return false;
    /* Another tracer may have a probe here, and the kernel shares it. */
    return (live[0] == expected[0] || live[0] == BREAKPOINT) &&
           !memcmp(live + 1, expected + 1, instruction->length - 1U);
}

bool runtime_add_probe(struct runtime *runtime, const struct module *module,
                       const struct instruction *instruction, const struct probe_point *point,
                       GError **error)
{
    struct probe probe = {.point = *point, .module = module};
    const char *problem = NULL;

    if (!x86_is_emulated(instruction))
        problem = "would have to be single-stepped";
    else if (!elf_image_offset_of(module->image, instruction->address, &probe.file_offset) ||
             !is_same_in_process(runtime->process, module, instruction))
        problem = "is not the same in memory as in the file";
    else if (runtime->probes->len >= MAX_POINTS_PER_TARGET)
        problem = "is one probe point too many";
    if (problem)
        return fail(error, ERROR_FAILED, "the instruction at %s+0x%" PRIx64 " %s", module->name,
                    instruction->address, problem);
    g_array_append_val(runtime->probes, probe);
    return true;
}

static bool add_probe_from(struct runtime *runtime, const struct module *module,
                           const struct function *function, size_t index,
                           const struct probe_point *point, GError **error)
{
    uint32_t needed = point->role >= PROBE_PLACED_SMALL && point->subject.reg != CPU_NO_REGISTER
                          ? 1U << point->subject.reg
                          : 0;

    for (size_t i = index; function && i < function->count; i++) {
        if (x86_is_emulated(&function->code[i]))
            return runtime_add_probe(runtime, module, &function->code[i], point, error);
        if (function->code[i].written & needed || function->code[i].opcode == OP_RET)
            break;
    }
    return fail(error, ERROR_FAILED, "a function in %s has no place for a probe", module->name);
}

bool runtime_add_probe_after(struct runtime *runtime, const struct module *module,
                             const struct function *function, size_t index,
                             const struct probe_point *point, GError **error)
{
    return add_probe_from(runtime, module, function, index + 1, point, error);
}

bool runtime_add_entry_probe(struct runtime *runtime, const struct module *module,
                             const struct function *function, const struct probe_point *point,
                             GError **error)
{
    return add_probe_from(runtime, module, function, 0, point, error);
}
