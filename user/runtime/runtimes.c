/* The registry of runtimes, and the questions that are put to all of them. */
#include "runtime.h"

#include <allocbpf/error.h>

extern const struct runtime_ops coreclr_runtime_ops, mono_runtime_ops, native_aot_runtime_ops;

/* Those that cannot be recorded come last: a process may have one as a library beside another. */
static const struct runtime_ops *const runtimes[] = {
    &coreclr_runtime_ops,
    &mono_runtime_ops,
    &native_aot_runtime_ops,
};

static const struct runtime_ops *runtime_in(struct process *process)
{
    for (size_t i = 0; i < G_N_ELEMENTS(runtimes); i++) {
        if (runtimes[i]->find_module(process))
            return runtimes[i];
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

char *runtime_list_supported(void)
{
    GString *list = g_string_new(NULL);

    for (size_t i = 0; i < G_N_ELEMENTS(runtimes) && runtimes[i]->supported; i++)
        g_string_append_printf(list, "%s%s", i ? ", and " : "", runtimes[i]->supported);
    return g_string_free(list, false);
}

char **runtime_prepare_launch(char **environment)
{
    for (size_t i = 0; i < G_N_ELEMENTS(runtimes); i++) {
        if (runtimes[i]->prepare_launch)
            environment = runtimes[i]->prepare_launch(environment);
    }
    return environment;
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
    for (size_t i = 0; i < G_N_ELEMENTS(runtimes) && runtimes[i]->agent; i++)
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
    runtime->found = g_hash_table_new_full(NULL, NULL, NULL, g_free);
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

struct runtime *runtime_open(struct process *process, mode_set modes, const GPtrArray *finders,
                             GError **error)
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
    runtime->finders = finders;
    if (ops->find_names(runtime, ops->find_module(process), &check) &&
        (!modes || ops->find_probes(runtime, &check)))
        return g_steal_pointer(&runtime);
    explain_failure(runtime, check, error);
    return NULL;
}
