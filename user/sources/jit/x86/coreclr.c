/* Where .NET compiles a method. */
#include "coreclr/x86/collector.h"
#include "jit/jit_probes.h"

#include <allocbpf/error.h>

#define CONFIG_METHOD 8 /* in a PrepareCodeConfig */

/* One function runs the JIT for a PrepareCodeConfig, and then adds one to the count that
 * JitInfo.GetCompiledMethodCount returns. */
bool jit_find_in_coreclr(const struct runtime_code *code, GError **error)
{
    const struct probe_point begin = {.role = PROBE_JIT_BEGIN,
                                      .subject = {CPU_RDI, 1, .offset = CONFIG_METHOD}};
    const struct probe_point end = {.role = PROBE_JIT_END, .subject = probe_constant(0)};
    uint64_t count = program_first_global_read(
        code->program,
        program_function_listed(code->program, "GetCompiledMethodCount", FCALL_FROM_NAME));
    g_autoptr(GPtrArray) functions = program_select_by_global(code->program, count);

    for (guint f = 0; f < functions->len; f++) {
        const struct function *function = functions->pdata[f];

        for (size_t i = 0; i < function->count; i++) {
            if (function->code[i].opcode == OP_OTHER &&
                x86_global(&function->code[i].first) == count)
                return runtime_add_entry_probe(code->runtime, code->module, function, &begin,
                                               error) &&
                       runtime_add_probe_after(code->runtime, code->module, function, i, &end,
                                               error);
        }
    }
    return fail(error, ERROR_FAILED, "the place where it compiles a method was not found");
}
