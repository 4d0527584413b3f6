/* Where .NET frees code and types, or exits. */
#include "coreclr/x86/collector.h"
#include "unload/unload_probes.h"

#include <allocbpf/error.h>

/* Types and code are freed with their LoaderAllocator, and nothing is torn down at the end. */
bool unload_find_in_coreclr(const struct runtime_code *code, GError **error)
{
    const struct probe_point point = {.role = PROBE_UNLOAD};
    const struct module *library = process_module_exporting(code->runtime->process, "exit");
    const struct function *destroyer =
        program_function_with_text(code->program, "Begin LoaderAllocator::Destroy");
    const struct function *releaser =
        program_function_listed(code->program, "RuntimeMethodHandle_Destroy", QCALL_FROM_NAME);
    g_autoptr(Program) c_library = library ? program_new(library->image) : NULL;

    if (!destroyer || !releaser || !library)
        return fail(error, ERROR_FAILED, "the places where it unloads and exits were not found");
    return runtime_add_entry_probe(code->runtime, code->module, destroyer, &point, error) &&
           runtime_add_entry_probe(code->runtime, code->module, releaser,
                                   &(struct probe_point){.role = PROBE_RELEASE}, error) &&
           runtime_add_entry_probe(code->runtime, library, program_export(c_library, "exit"),
                                   &point, error);
}
