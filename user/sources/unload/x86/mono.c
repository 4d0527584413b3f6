/* Where Mono frees code and types. It frees the root domain too, when it shuts down. */
#include "mono/x86/guards.h"
#include "unload/unload_probes.h"

#include <allocbpf/error.h>

bool unload_find_in_mono(const struct runtime_code *code, GError **error)
{
    g_autoptr(GArray) guards = mono_guards_of(code, "domain_unloading");
    /* Only mono_jit_free_method tells the debugger that a method is gone, and does so first. */
    g_autoptr(GPtrArray) callers = program_select_callers(
        code->program, elf_image_export(code->module->image, "mono_debug_remove_method"));

    if (!guards->len)
        return fail(error, ERROR_FAILED, "the unloading of a domain was not found");
    if (callers->len != 1)
        return fail(error, ERROR_FAILED, "the freeing of a dynamic method was not found");
    return runtime_add_probe(code->runtime, code->module, mono_first_guard(guards, NULL)->branch,
                             &(struct probe_point){.role = PROBE_UNLOAD}, error) &&
           runtime_add_entry_probe(code->runtime, code->module, callers->pdata[0],
                                   &(struct probe_point){.role = PROBE_RELEASE}, error);
}
