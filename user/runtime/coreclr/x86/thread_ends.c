/* Where a thread that ends gives its allocation buffer back to the GC. */
#include "collector.h"

#define MAX_STEPS_TO_CALL 8

/* It subtracts the context's pointer from its limit, adds that to a global, and calls the GC. */
static bool is_giving_back(const struct function *function, size_t subtraction)
{
    const struct instruction *code = &function->code[subtraction];

    if (code[0].opcode != OP_SUB || code[0].second.kind != OPERAND_MEMORY ||
        code[0].second.reg == CPU_NO_REGISTER || code[1].opcode != OP_ADD ||
        !x86_global(&code[1].first))
        return false;
    for (size_t i = 2; i <= MAX_STEPS_TO_CALL && subtraction + i < function->count; i++) {
        if (x86_calls_virtual(&code[i], HEAP_FIX_ALLOC_CONTEXT))
            return true;
    }
    return false;
}

/* None of that can be probed cheaply, but the branch that would skip it can. NULL if there is none
 * at which the context's register is set. */
static const struct instruction *guard_of(const struct function *function, size_t subtraction)
{
    const struct instruction *use = &function->code[subtraction];

    for (size_t i = subtraction; i-- > 0 && !(function->code[i].written & 1U << use->second.reg);) {
        if (function->code[i].opcode == OP_JE && x86_target(&function->code[i]) > use->address)
            return &function->code[i];
    }
    return NULL;
}

void coreclr_add_thread_end_probes(const struct runtime_code *code, struct probe_point point)
{
    g_autoptr(GPtrArray) functions =
        program_select_virtual_callers(code->program, HEAP_FIX_ALLOC_CONTEXT);

    for (guint f = 0; f < functions->len; f++) {
        const struct function *function = functions->pdata[f];

        for (size_t i = 0; i + 1 < function->count; i++) {
            const struct operand *next = &function->code[i].second;
            const struct instruction *guard =
                is_giving_back(function, i) ? guard_of(function, i) : NULL;

            point.context = (struct probe_argument){next->reg, .offset = next->value};
            if (guard)
                runtime_add_probe(code->runtime, code->module, guard, &point, NULL);
        }
    }
}
