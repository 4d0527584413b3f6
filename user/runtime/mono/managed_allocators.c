#include "managed_allocators.h"

#include "x86/probing.h"

#define VARIABLE "MONO_GC_DEBUG"
#define OPTION "no-managed-allocator"
#define BYTES_TO_HEADER_STORE 32

char **mono_turn_off_managed_allocators(char **environment)
{
    const char *others = g_environ_getenv(environment, VARIABLE);
    g_autofree char *options = g_strjoin(",", OPTION, others && *others ? others : NULL, NULL);

    return g_environ_setenv(environment, VARIABLE, options, true);
}

bool mono_has_managed_allocators(pid_t pid)
{
    g_autofree char *options = proc_variable(pid, VARIABLE);
    g_auto(GStrv) list = g_strsplit(options ? options : "", ",", -1);

    return !g_strv_contains((const char *const *)list, OPTION);
}

/* The next store puts the vtable at the start of the object. */
bool mono_describe_bump(const struct runtime *runtime, uint64_t pc, struct bump_site *point)
{
    uint8_t bytes[BYTES_TO_HEADER_STORE];

    if (!process_read(runtime->process, pc, bytes, sizeof(bytes)))
        return false;

    g_autoptr(GArray) code = x86_decode(cursor_over(bytes, sizeof(bytes)), pc);
    struct registers registers = registers_at_entry();

    for (guint i = 0; i < code->len; i++) {
        const struct instruction *store = &g_array_index(code, struct instruction, i);
        const struct module *module = runtime->managed->module;

        if (x86_is_jump(store) || store->opcode == OP_CALL || store->opcode == OP_RET)
            break;
        if (store->opcode == OP_MOV && store->first.kind == OPERAND_MEMORY)
            return !store->first.value && store->second.kind == OPERAND_REGISTER &&
                   runtime_argument_of(registers.of[store->second.reg], module, &point->type) &&
                   runtime_argument_of(registers_address(&registers, &store->first), module,
                                       &point->object);
        registers_step(&registers, store);
    }
    return false;
}
