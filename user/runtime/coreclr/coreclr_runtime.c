#include "coreclr_runtime.h"

#include "byte_counters.h"
#include "coreclr/coreclr_managed.h"
#include "diagnostics.h"
#include "eventpipe.h"
#include "fast_helpers.h"
#include "heap_dump.h"
#include "heap_probes.h"
#include "settings.h"

#include <allocbpf/error.h>
#include <allocbpf/hooks.h>

#define AGENT "liballocbpf_coreclr.so"
#define LATENCY_NO_GC_REGION 4 /* a GCLatencyMode */

struct coreclr_runtime {
    struct runtime runtime;
    struct coreclr_byte_counters counters;
    struct coreclr_regions regions;
    uint64_t latency_mode; /* its address */
};

/* libcoreclr.so, or the executable of a single-file program. */
static const struct module *find_module(struct process *process)
{
    return process_module_exporting(process, "g_dacTable");
}

/* `dotnet app.dll`, `dotnet --OPTION ...` and `dotnet exec ...`, but not `dotnet test app.dll`. */
static bool runs_its_argument(pid_t pid, const char *assembly)
{
    size_t size = 0;
    g_autofree char *command_line = proc_read(pid, "cmdline", &size);
    struct cursor arguments = cursor_over(command_line, size);

    cursor_string(&arguments);

    const char *first = cursor_string(&arguments);

    return first[0] == '-' || !strcmp(first, "exec") || g_str_has_suffix(first, assembly);
}

/* Any host but `dotnet` is made for one program, and an assembly among its arguments is data. */
static char *program_name(pid_t pid)
{
    g_autofree char *executable = proc_executable_name(pid), *assembly = proc_assembly_name(pid);

    if (assembly && !strcmp(executable, "dotnet") && runs_its_argument(pid, assembly))
        return g_steal_pointer(&assembly);
    return g_steal_pointer(&executable);
}

/* The collector is chosen, and may be loaded, while the runtime starts. */
static bool find_collector(struct process *process, uint64_t heap_pointer,
                           struct coreclr_collector *collector, GError **error)
{
    uint64_t heap = process_pointer(process, heap_pointer);

    if (!heap)
        return fail(error, ERROR_STARTING, "it has no collector yet");
    process_refresh(process);
    *collector =
        (struct coreclr_collector){.process = process, .vtable = process_pointer(process, heap)};
    collector->module = process_module_at(process, process_pointer(process, collector->vtable));
    return collector->module || fail(error, ERROR_FAILED, "its collector's code was not found");
}

static bool find_names(struct runtime *runtime, const struct module *module, GError **error)
{
    struct coreclr_view clr = {runtime->process, module};
    bool has_layout = coreclr_layout_find(module->image, &clr.layout, error);

    runtime->description = g_strstrip(g_strconcat(".NET ", clr.layout.version, NULL));
    runtime->managed = has_layout ? coreclr_managed_new(&clr, error) : NULL;
    return runtime->managed != NULL;
}

static bool find_latency_mode(struct coreclr_runtime *self,
                              const struct coreclr_collector *collector, GError **error)
{
    uint64_t global = coreclr_collector_global(collector, HEAP_LATENCY_MODE);

    if (!global || !collector->module)
        return fail(error, ERROR_FAILED, "its collector's latency mode was not found");
    self->latency_mode = collector->module->bias + global;
    return true;
}

static bool find_probes(struct runtime *runtime, GError **error)
{
    struct coreclr_runtime *self = (struct coreclr_runtime *)runtime;
    const struct module *module = runtime->managed->module;
    g_autoptr(Program) program = program_new(module->image);
    struct coreclr_allocators allocators;
    struct coreclr_collector collector = {0};
    struct probe_argument type;

    if (!coreclr_find_allocators(program, &allocators, error) ||
        !find_collector(runtime->process, module->bias + allocators.heap_pointer, &collector,
                        error))
        return false;

    g_autoptr(Program) library = collector.module && collector.module != module
                                     ? program_new(collector.module->image)
                                     : NULL;

    collector.program = library ? library : program;
    if (!coreclr_find_type_argument(program, &allocators, &type, error) ||
        !coreclr_add_collector_probes(runtime, &collector, type, error) ||
        !runtime_run_finders(
            (struct runtime_code){runtime, module, program, .collector = &collector}, error) ||
        (runtime->modes & MODE_EXACT && !coreclr_add_helper_probes(runtime, program, error)) ||
        (runtime->modes & MODE_SNAPSHOT && !find_latency_mode(self, &collector, error)) ||
        (runtime->modes & MODE_LIFETIME &&
         !coreclr_add_heap_probes(runtime, program, &allocators, &collector, &self->regions,
                                  error)))
        return false;
    runtime->has_counters =
        coreclr_byte_counters_find(program, module, &allocators, &collector, &self->counters);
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

/* After a collection in such a region, GC.EndNoGCRegion fails. */
static struct heap_stream *open_heap(const struct runtime *runtime, const struct heap_sink *sink,
                                     uint64_t most_bytes, GError **error)
{
    uint64_t address = ((const struct coreclr_runtime *)runtime)->latency_mode;

    if (process_uint(runtime->process, address, sizeof(uint32_t)) != LATENCY_NO_GC_REGION)
        return coreclr_open_heap(runtime, sink, most_bytes, error);
    fail(error, ERROR_FAILED,
         "it is in a no-GC region, which a snapshot's collection would end.\nTry again after it "
         "has called GC.EndNoGCRegion.");
    return NULL;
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
    .open_heap = open_heap,
    .open_events = coreclr_open_events,
    .check_channel = eventpipe_check,
    .agent = AGENT,
    .prepare_calls_launch = prepare_calls_launch,
    .why_no_agent = why_no_agent,
    .supported = ".NET 8, 9 and 10",
};
