/* The code that Mono compiles to move a thread's pointer, where a watchpoint has caught it. */
#include "guards.h"

#define BYTES_TO_HEADER_STORE 32

/* The next store puts the vtable at the start of the object. */
bool mono_describe_bump(const struct runtime *runtime, uint64_t pc, struct bump_point *point)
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
