/* What the code of Mono's small functions gives away.  */
#include "mono/layout.h"

#include "arch/x86/dataflow.h"

#define MAX_FIELD_OFFSET 0x1000
#define MAX_GETTER_BYTES 48

bool accessor_field(struct program *program, const char *name, bool is_last, uint32_t *offset)
{
    const struct function *function = program_export(program, name);
    /* A slow path may spill the argument and come back, which the dataflow does not follow. The
     * path that takes no branch has no such joins. */
    struct registers straight = registers_at_entry();
    bool is_found = false;

    for (size_t i = 0; function && i < function->count; i++) {
        const struct instruction *instruction = &function->code[i];
        struct value address = program_address(program, function, i, &instruction->second);

        if (address.kind != VALUE_SUM)
            address = registers_address(&straight, &instruction->second);
        registers_step(&straight, instruction);
        if (instruction->opcode == OP_RET || instruction->opcode == OP_JMP)
            straight = (struct registers){0};
        if ((instruction->opcode != OP_MOV && instruction->opcode != OP_LEA) ||
            address.kind != VALUE_SUM || address.origin != CPU_RDI ||
            (uint64_t)address.offset > MAX_FIELD_OFFSET)
            continue;
        *offset = (uint32_t)address.offset;
        is_found = true;
        if (!is_last)
            break;
    }
    return is_found;
}

/* The address of the global that the function loads after `skipped` others, or 0. */
static uint64_t loaded_global(const struct function *function, int skipped)
{
    for (size_t i = 0; function && i < function->count; i++) {
        uint64_t address = x86_global(&function->code[i].second);

        if (function->code[i].opcode == OP_MOV && address && skipped-- == 0)
            return address;
    }
    return 0;
}

uint64_t accessor_global(struct program *program, const char *name, int skipped)
{
    return loaded_global(program_export(program, name), skipped);
}

/* mono_get_cached_unwind_info is not exported: it indexes a global array of pointers by its first
 * argument, and reads a 32-bit length there. */
static bool is_unwind_cache_getter(struct cursor code, G_GNUC_UNUSED uint64_t address,
                                   G_GNUC_UNUSED const void *unused)
{
    /* mov edi, edi; mov rax, [rax + rdi*8]; mov edx, [rax] */
    static const uint8_t look_up[] = {0x89, 0xff, 0x48, 0x8b, 0x04, 0xf8, 0x8b, 0x10};

    return code.size && code.size < MAX_GETTER_BYTES &&
           memmem(code.bytes, code.size, look_up, sizeof(look_up));
}

uint64_t accessor_unwind_cache(struct program *program)
{
    g_autoptr(GPtrArray) getters = program_select(program, is_unwind_cache_getter, NULL);

    return getters->len == 1 ? loaded_global(getters->pdata[0], 0) : 0;
}

const char *accessor_text(struct program *program, const char *name, bool (*accepts)(const char *))
{
    const struct function *function = program_export(program, name);

    for (size_t i = 0; function && i < function->count; i++) {
        struct cursor bytes =
            elf_image_bytes(program_image(program), x86_global(&function->code[i].second));
        const char *text = cursor_string(&bytes);

        if (accepts(text))
            return text;
    }
    return "";
}
