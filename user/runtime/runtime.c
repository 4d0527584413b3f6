#include "runtime.h"

#include "coreclr/coreclr_runtime.h"
#include "mono/mono_names.h"
#include "mono/mono_runtime.h"
#include "native_aot/native_aot_runtime.h"

#include <allocbpf/error.h>
#include <inttypes.h>

#define MAX_INSTRUCTION_BYTES 15
#define BREAKPOINT 0xcc

static const struct runtime_ops *const runtimes[] = {&coreclr_runtime_ops, &mono_runtime_ops};
/* A process may have one of these beside one of those, as a library. */
static const struct runtime_ops *const unrecordable[] = {&native_aot_runtime_ops};

static const struct runtime_ops *runtime_in(struct process *process)
{
    for (size_t i = 0; i < G_N_ELEMENTS(runtimes); i++) {
        if (runtimes[i]->find_module(process))
            return runtimes[i];
    }
    for (size_t i = 0; i < G_N_ELEMENTS(unrecordable); i++) {
        if (unrecordable[i]->find_module(process))
            return unrecordable[i];
    }
    return NULL;
}

bool runtime_is_loaded(struct process *process)
{
    return runtime_in(process) != NULL;
}

char *runtime_program_name(struct process *process)
{
    const struct runtime_ops *ops = runtime_in(process);

    return ops ? ops->program_name(process_pid(process)) : NULL;
}

char *runtime_respell_mono_method(const char *name, bool *is_wrapper)
{
    const char *colon = strchr(name, ':');
    enum symbol_kind kind = SYMBOL_MANAGED;
    char *ours = colon && strstr(colon, " (") ? mono_respell(name, &kind) : NULL;

    *is_wrapper = kind != SYMBOL_MANAGED;
    return ours;
}

char *runtime_list_supported(void)
{
    GString *list = g_string_new(NULL);

    for (size_t i = 0; i < G_N_ELEMENTS(runtimes); i++)
        g_string_append_printf(list, "%s%s", i ? ", and " : "", runtimes[i]->supported);
    return g_string_free(list, false);
}

char **runtime_prepare_exact_launch(char **environment)
{
    for (size_t i = 0; i < G_N_ELEMENTS(runtimes); i++) {
        if (runtimes[i]->prepare_exact_launch)
            environment = runtimes[i]->prepare_exact_launch(environment);
    }
    return environment;
}

char **runtime_prepare_calls_launch(char **environment, const char *directory, const char **problem)
{
    for (size_t i = 0; i < G_N_ELEMENTS(runtimes); i++)
        environment = runtimes[i]->prepare_calls_launch(environment, directory, problem);
    return environment;
}

const char *runtime_agent(size_t index)
{
    return index < G_N_ELEMENTS(runtimes) ? runtimes[index]->agent : NULL;
}

static void explain_failure(const struct runtime *runtime, const GError *check, GError **error)
{
    if (check->code == ERROR_STARTING) {
        fail(error, ERROR_STARTING,
             "its runtime, %s, has not finished starting.\nIf the process is stopped, or waits for "
             "a debugger, let it go on and try again.",
             runtime->description);
        return;
    }

    g_autofree char *supported = runtime_list_supported();
    bool is_unknown = check->code == ERROR_UNKNOWN_BUILD;
    bool has_musl = process_has_musl(runtime->process);

    fail(error, check->code,
         "its runtime, %s%s, failed a check: %s.\n"
         "CPU samples still work, with --stat alone. The other modes need %s%s.",
         runtime->description, has_musl ? " on musl" : "", check->message, supported,
         is_unknown ? ""
         : has_musl ? ", on glibc"
                    : ". If it is on that, please report this message as a bug");
}

static struct runtime *runtime_new(const struct runtime_ops *ops, struct process *process)
{
    struct runtime *runtime = g_malloc0(ops->size);

    *runtime =
        (struct runtime){ops, process, .probes = g_array_new(false, false, sizeof(struct probe))};
    return runtime;
}

char *runtime_describe(struct process *process)
{
    const struct runtime_ops *ops = runtime_in(process);
    g_autoptr(Runtime) runtime = ops ? runtime_new(ops, process) : NULL;

    if (!runtime)
        return NULL;
    ops->find_names(runtime, ops->find_module(process), NULL);
    return g_strdup(runtime->description);
}

struct runtime *runtime_open(struct process *process, mode_set modes, GError **error)
{
    g_autofree char *supported = runtime_list_supported();
    const struct runtime_ops *ops = runtime_in(process);

    if (!ops) {
        fail(error, ERROR_NO_RUNTIME,
             "it runs no runtime that allocbpf knows.\n"
             "allocbpf records %s. If this process starts the program, give the PID of that child.",
             supported);
        return NULL;
    }

    g_autoptr(Runtime) runtime = runtime_new(ops, process);
    g_autoptr(GError) check = NULL;

    runtime->modes = modes;
    if (ops->find_names(runtime, ops->find_module(process), &check) &&
        (!modes || ops->find_probes(runtime, &check)))
        return g_steal_pointer(&runtime);
    explain_failure(runtime, check, error);
    return NULL;
}

void runtime_free(struct runtime *runtime)
{
    if (!runtime)
        return;
    if (runtime->managed)
        runtime->managed->ops->free(runtime->managed);
    g_clear_pointer(&runtime->probes, g_array_unref);
    g_free(runtime->description);
    g_free(runtime);
}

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
                       const struct instruction *instruction, const struct probe_site *site,
                       GError **error)
{
    struct probe probe = {.site = *site, .module = module};
    const char *problem = NULL;

    if (!x86_is_emulated(instruction))
        problem = "would have to be single-stepped";
    else if (!elf_image_offset_of(module->image, instruction->address, &probe.file_offset) ||
             !is_same_in_process(runtime->process, module, instruction))
        problem = "is not the same in memory as in the file";
    else if (runtime->probes->len >= MAX_SITES_PER_TARGET)
        problem = "is one probe point too many";
    if (problem)
        return fail(error, ERROR_FAILED, "the instruction at %s+0x%" PRIx64 " %s", module->name,
                    instruction->address, problem);
    g_array_append_val(runtime->probes, probe);
    return true;
}

static bool add_probe_from(struct runtime *runtime, const struct module *module,
                           const struct function *function, size_t index,
                           const struct probe_site *site, GError **error)
{
    uint32_t needed = site->role >= PROBE_PLACED_SMALL && site->subject.reg != CPU_NO_REGISTER
                          ? 1U << site->subject.reg
                          : 0;

    for (size_t i = index; function && i < function->count; i++) {
        if (x86_is_emulated(&function->code[i]))
            return runtime_add_probe(runtime, module, &function->code[i], site, error);
        if (function->code[i].written & needed || function->code[i].opcode == OP_RET)
            break;
    }
    return fail(error, ERROR_FAILED, "a function in %s has no place for a probe", module->name);
}

bool runtime_add_probe_after(struct runtime *runtime, const struct module *module,
                             const struct function *function, size_t index,
                             const struct probe_site *site, GError **error)
{
    return add_probe_from(runtime, module, function, index + 1, site, error);
}

bool runtime_add_entry_probe(struct runtime *runtime, const struct module *module,
                             const struct function *function, const struct probe_site *site,
                             GError **error)
{
    return add_probe_from(runtime, module, function, 0, site, error);
}
