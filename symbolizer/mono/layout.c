#include "layout.h"

#include <allocbpf/error.h>

#define MAX_FIELD_OFFSET 0x1000
#define MAX_GETTER_BYTES 48

/* An exported function that reads a field of its first argument. */
struct accessor {
    const char *name;
    size_t field;
    bool is_last_read; /* it looks at another field first */
};

#define FIELD(name) offsetof(struct mono_layout, name)

static const struct accessor accessors[] = {
    {"mono_vtable_class", FIELD(vtable_class)},
    {"mono_class_get_element_class", FIELD(class_element)},
    {"mono_class_get_rank", FIELD(class_rank)},
    {"mono_class_instance_size", FIELD(class_size), .is_last_read = true},
    {"mono_array_element_size", FIELD(class_element_size)},
    {"mono_class_get_nesting_type", FIELD(class_outer)},
    {"mono_class_get_name", FIELD(class_name)},
    {"mono_class_get_namespace", FIELD(class_namespace)},
    {"mono_class_get_type", FIELD(class_type)},
    {"mono_method_get_class", FIELD(method_class)},
    {"mono_method_get_name", FIELD(method_name)},
    {"mono_jit_info_get_code_start", FIELD(jit_info_start)},
    {"mono_jit_info_get_code_size", FIELD(jit_info_size)},
    {"mono_array_length", FIELD(array_length)},
    {"mono_string_length", FIELD(string_length)},
    {"mono_jit_info_table_find", FIELD(domain_jit_table)},
    {"mono_domain_get_friendly_name", FIELD(domain_name)},
};

static bool find_field(struct program *program, const struct accessor *accessor, uint32_t *offset)
{
    const struct function *function = program_export(program, accessor->name);
    /* A slow path may spill the argument and come back, which the dataflow does not follow. The
     * path that takes no branch has no such joins. */
    struct registers straight = registers_at_entry();
    bool is_found = false;

    for (size_t i = 0; function && i < function->count; i++) {
        const struct instruction *instruction = &function->code[i];
        struct value address =
            registers_address(program_registers(program, function, i), &instruction->second);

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
        if (!accessor->is_last_read)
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

/* mono_get_cached_unwind_info is not exported: it indexes a global array of pointers by its first
 * argument, and reads a 32-bit length there. */
static bool is_unwind_cache_getter(struct cursor code, uint64_t address, const void *unused)
{
    /* mov edi, edi; mov rax, [rax + rdi*8]; mov edx, [rax] */
    static const uint8_t look_up[] = {0x89, 0xff, 0x48, 0x8b, 0x04, 0xf8, 0x8b, 0x10};

    (void)address;
    (void)unused;
    return code.size && code.size < MAX_GETTER_BYTES &&
           memmem(code.bytes, code.size, look_up, sizeof(look_up));
}

/* The function that formats the version takes its address. */
static void find_version(struct program *program, struct mono_layout *layout)
{
    const struct function *function = program_export(program, "mono_get_runtime_build_info");

    for (size_t i = 0; function && i < function->count && !layout->version[0]; i++) {
        struct cursor bytes =
            elf_image_bytes(program_image(program), x86_global(&function->code[i].second));
        const char *text = cursor_string(&bytes);

        if (g_ascii_isdigit(text[0]) && strchr(text, '.') && !text[strspn(text, "0123456789.")])
            g_strlcpy(layout->version, text, sizeof(layout->version));
    }
}

static bool is_known_version(const char *version)
{
    return g_str_has_prefix(version, "6.8.") || g_str_has_prefix(version, "6.10.") ||
           g_str_has_prefix(version, "6.12.");
}

bool mono_layout_find(struct program *program, struct mono_layout *layout, GError **error)
{
    *layout = (struct mono_layout){0};
    find_version(program, layout);
    if (!is_known_version(layout->version))
        return fail(error, ERROR_UNKNOWN_BUILD, "the structures of this version are not known");

    for (size_t i = 0; i < G_N_ELEMENTS(accessors); i++) {
        if (!find_field(program, &accessors[i], (void *)((char *)layout + accessors[i].field)))
            return fail(error, ERROR_FAILED, "%s reads no field", accessors[i].name);
    }

    const struct function *by_id = program_export(program, "mono_domain_get_by_id");
    g_autoptr(GPtrArray) getters = program_select(program, is_unwind_cache_getter, NULL);

    layout->root_domain = loaded_global(program_export(program, "mono_get_root_domain"), 0);
    layout->domain_count = loaded_global(by_id, 0);
    layout->domains = loaded_global(by_id, 1);
    layout->unwind_cache = getters->len == 1 ? loaded_global(getters->pdata[0], 0) : 0;
    if (!layout->root_domain || !layout->domain_count || !layout->domains)
        return fail(error, ERROR_FAILED, "its list of domains was not found");
    if (!layout->unwind_cache)
        return fail(error, ERROR_FAILED, "its unwind data was not found");
    return true;
}
