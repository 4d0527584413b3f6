/* .NET programs that were compiled to native code. They are only recognised, so that the user is
 * told what is missing. */
#include "runtime.h"

#include <allocbpf/error.h>

static const struct module *find_module(struct process *process)
{
    const GArray *mappings = process_mappings(process);

    for (guint i = 0; i < mappings->len; i++) {
        const struct module *module =
            process_module_at(process, g_array_index(mappings, struct mapping, i).range.start);

        if (module && elf_section_named(elf_image_elf(module->image), "__managedcode"))
            return module;
    }
    return NULL;
}

static bool find_names(struct runtime *runtime, const struct module *module, GError **error)
{
    runtime->description = g_strdup(".NET NativeAOT");
    return fail(error, ERROR_UNKNOWN_BUILD,
                "allocbpf knows neither its allocator nor its tables, and its methods have names "
                "only with %s.dbg beside it",
                module->name);
}

const struct runtime_ops native_aot_runtime_ops = {
    .size = sizeof(struct runtime),
    .find_module = find_module,
    .program_name = proc_executable_name,
    .find_names = find_names,
};
