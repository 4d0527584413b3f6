/* .NET's runtime: its row in the registry. */
#include "coreclr/coreclr_managed.h"
#include "eventpipe.h"
#include "finders.h"
#include "gc_heap.h"
#include "settings.h"

#include <allocbpf/error.h>
#include <allocbpf/hooks.h>

#define AGENT "liballocbpf_coreclr.so"

struct coreclr_runtime {
    struct runtime runtime;
    struct coreclr_byte_counters counters;
    struct coreclr_regions regions;
};

/* libcoreclr.so, or the executable of a single-file program. */
static const struct module *find_module(struct process *process)
{
    return process_module_exporting(process, "g_dacTable");
}

/* Any host but `dotnet` is made for one program, and an assembly among its arguments is data. So it
 * is in `dotnet test app.dll`, unlike `dotnet app.dll`, `dotnet --OPTION ...` and `dotnet exec
 * ...`. */
static char *program_name(pid_t pid)
{
    g_autofree char *executable = proc_executable_name(pid), *assembly = proc_assembly_name(pid);
    g_auto(GStrv) arguments = proc_strings(pid, "cmdline");
    const char *first = arguments[0] && arguments[1] ? arguments[1] : "";

    if (assembly && !strcmp(executable, "dotnet") &&
        (first[0] == '-' || !strcmp(first, "exec") || g_str_has_suffix(first, assembly)))
        return g_steal_pointer(&assembly);
    return g_steal_pointer(&executable);
}

/* The GC is chosen, and may be loaded, while the runtime starts. */
static bool find_collector(struct process *process, const struct module *runtime,
                           struct coreclr_collector *collector, GError **error)
{
    struct memory_reader reader = process_reader(process);
    uint64_t heap = memory_pointer(&reader, runtime->bias + collector->heap_pointer, 0);

    if (!heap)
        return fail(error, ERROR_STARTING, "it has no GC yet");
    process_refresh(process);
    if (memory_read(&reader, memory_pointer(&reader, heap, 0), collector->methods,
                    sizeof(collector->methods)))
        collector->module = process_module_at(process, collector->methods[0]);
    return collector->module || fail(error, ERROR_FAILED, "its GC's code was not found");
}

static bool find_names(struct runtime *runtime, const struct module *module, GError **error)
{
    struct coreclr_view clr = {runtime->process, module};
    bool has_layout = coreclr_layout_find(module->image, &clr.layout, error);

    runtime->description = g_strstrip(g_strconcat(".NET ", clr.layout.version, NULL));
    runtime->managed = has_layout ? coreclr_managed_new(&clr, error) : NULL;
    return runtime->managed != NULL;
}

/* Without it windows stay on their threads, which is then reported. */
static void add_activity_probe(const struct runtime_code *code)
{
    const struct function *control = program_function_listed(
        code->program, "EventPipeInternal_EventActivityIdControl", QCALL_FROM_NAME);

    runtime_add_entry_probe(code->runtime, code->module, control,
                            &(struct probe_point){.role = PROBE_ACTIVITY}, NULL);
}

static bool find_probes(struct runtime *runtime, GError **error)
{
    struct coreclr_runtime *self = (struct coreclr_runtime *)runtime;
    const struct module *module = runtime->managed->module;
    g_autoptr(Program) program = program_new(module->image);
    struct coreclr_collector collector = {0};
    const struct runtime_code code = {runtime, module, program, .collector = &collector};

    if (!coreclr_find_gateway(program, &collector, error) ||
        !find_collector(runtime->process, module, &collector, error) || !collector.module)
        return false;

    g_autoptr(Program) library =
        collector.module == module ? NULL : program_new(collector.module->image);

    collector.program = library ? library : program;
    if (!coreclr_add_collector_probes(&code, error) || !runtime_run_finders(code, error) ||
        (runtime->modes & MODE_EXACT && !coreclr_add_helper_probes(&code, error)) ||
        (runtime->modes & MODE_LIFETIME && !coreclr_add_heap_probes(&code, &self->regions, error)))
        return false;
    if ((runtime->modes & (MODE_ASYNC | MODE_LIFETIME)) == MODE_ASYNC)
        coreclr_add_move_probe(&code, &self->regions);
    if (runtime->modes & MODE_WINDOW)
        add_activity_probe(&code);
    runtime->has_counters = coreclr_byte_counters_find(&code, &self->counters);
    return true;
}

static bool read_counters(const struct runtime *runtime, GArray *threads, uint64_t *total)
{
    const struct coreclr_runtime *self = (const struct coreclr_runtime *)runtime;

    return coreclr_byte_counters_read(&self->counters, runtime->process, threads, total);
}

static bool check_liveness(struct runtime *runtime, const struct heap_moment *moment,
                           struct heap_object *objects, size_t count)
{
    return coreclr_check_liveness(&((struct coreclr_runtime *)runtime)->regions, runtime->process,
                                  moment, objects, count);
}

static bool relocate(struct runtime *runtime, const struct heap_moment *moment,
                     struct heap_object *objects, size_t count)
{
    return coreclr_relocate(&((struct coreclr_runtime *)runtime)->regions, runtime->process, moment,
                            objects, count);
}

static bool find_heap_tables(struct runtime *runtime, struct heap_tables *tables)
{
    struct coreclr_regions *regions = &((struct coreclr_runtime *)runtime)->regions;
    bool are_found = coreclr_find_tables(regions, runtime->process);

    *tables = regions->tables;
    return are_found;
}

static char *why_no_agent(const struct runtime *runtime)
{
    g_autofree char *variable = coreclr_variable_against(process_pid(runtime->process), "Profiler");

    return variable ? g_strdup_printf("Start it without %s.", variable) : NULL;
}

static char **prepare_calls_launch(char **environment, const char *directory, const char **problem)
{
    g_autofree char *path = g_build_filename(directory, AGENT, NULL);

    if (!g_strcmp0(g_environ_getenv(environment, "CORECLR_ENABLE_PROFILING"), "1"))
        *problem =
            ".NET loads one profiler, so --calls takes the place of the one in CORECLR_PROFILER.";
    environment = g_environ_unsetenv(environment, "CORECLR_PROFILER_PATH_64");
    environment = g_environ_setenv(environment, "CORECLR_ENABLE_PROFILING", "1", true);
    environment = g_environ_setenv(environment, "CORECLR_PROFILER", HOOK_CORECLR_CLASS, true);
    return g_environ_setenv(environment, "CORECLR_PROFILER_PATH", path, true);
}

/* It costs about 150 bytes a method, and changes no code. */
static char **keep_inline_trees(char **environment)
{
    return g_environ_setenv(environment, "DOTNET_RichDebugInfo", "1", false);
}

extern const struct work_clues coreclr_work_clues;

const struct runtime_ops coreclr_runtime_ops = {
    .size = sizeof(struct coreclr_runtime),
    .kind = RUNTIME_CORECLR,
    .find_module = find_module,
    .program_name = program_name,
    .find_names = find_names,
    .find_probes = find_probes,
    .read_counters = read_counters,
    .check_liveness = check_liveness,
    .relocate = relocate,
    .find_heap_tables = find_heap_tables,
    .open_heap = coreclr_open_heap,
    .open_events = coreclr_open_events,
    .check_channel = eventpipe_check,
    .prepare_launch = keep_inline_trees,
    .agent = AGENT,
    .prepare_calls_launch = prepare_calls_launch,
    .why_no_agent = why_no_agent,
    .work_clues = &coreclr_work_clues,
    .supported = ".NET 8, 9 and 10",
};
