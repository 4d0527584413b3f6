/* Mono with SGen, as an executable or as libmonosgen: its row in the registry. */
#include "finders.h"
#include "mono/mono_managed.h"
#include "mono/mono_names.h"
#include "sgen_heap.h"
#include "sgen_reader.h"

#include <allocbpf/error.h>

#define GC_DEBUG "MONO_GC_DEBUG"
#define NO_MANAGED_ALLOCATOR "no-managed-allocator"

struct mono_runtime {
    struct runtime runtime;
    struct mono_byte_counters counters;
    struct mono_view view;
};

static const struct module *find_module(struct process *process)
{
    return process_module_exporting(process, "mono_get_root_domain");
}

static char *program_name(pid_t pid)
{
    char *assembly = proc_assembly_name(pid);

    return assembly ? assembly : proc_executable_name(pid);
}

char *runtime_respell_mono_method(const char *name, bool *is_wrapper)
{
    const char *colon = strchr(name, ':');
    enum symbol_kind kind = SYMBOL_MANAGED;
    char *ours = colon && strstr(colon, " (") ? mono_respell(name, &kind) : NULL;

    *is_wrapper = kind != SYMBOL_MANAGED;
    return ours;
}

/* Mono compiles small allocators that move a thread's pointer without calling the runtime. Uprobes
 * cannot reach them, so exact mode either has them turned off or watches that pointer. */
static char **turn_off_managed_allocators(char **environment)
{
    const char *others = g_environ_getenv(environment, GC_DEBUG);
    g_autofree char *options =
        g_strjoin(",", NO_MANAGED_ALLOCATOR, others && *others ? others : NULL, NULL);

    return g_environ_setenv(environment, GC_DEBUG, options, true);
}

static bool has_managed_allocators(pid_t pid)
{
    g_autofree char *options = proc_variable(pid, GC_DEBUG);
    g_auto(GStrv) list = g_strsplit(options ? options : "", ",", -1);

    return !g_strv_contains((const char *const *)list, NO_MANAGED_ALLOCATOR);
}

static bool find_names(struct runtime *runtime, const struct module *module, GError **error)
{
    g_autoptr(Program) program = program_new(module->image);
    struct mono_view mono = {runtime->process, module};
    bool has_layout = mono_layout_find(program, &mono.layout, error);

    runtime->description = g_strstrip(g_strconcat("Mono ", mono.layout.version, NULL));
    ((struct mono_runtime *)runtime)->view = mono;
    runtime->managed = has_layout ? mono_managed_new(&mono, error) : NULL;
    return runtime->managed != NULL;
}

static bool find_probes(struct runtime *runtime, GError **error)
{
    struct mono_runtime *self = (struct mono_runtime *)runtime;
    g_autoptr(Program) program = program_new(runtime->managed->module->image);
    g_autoptr(GPtrArray) guarded = mono_select_guarded(program, error);

    if (!guarded)
        return false;

    const struct runtime_code code = {runtime, runtime->managed->module, program,
                                      .guarded = guarded};

    if (!mono_add_alloc_probes(&code, &self->counters.thread, error) ||
        !mono_add_gc_probes(&code, error) || !runtime_run_finders(code, error) ||
        (runtime->modes & MODE_SNAPSHOT &&
         !sgen_find_tables(program, &(struct sgen_tables){0}, error)) ||
        (runtime->modes & MODE_LIFETIME && !sgen_add_hold_probe(&code, error)))
        return false;
    runtime->large_object_bytes = MAX_SMALL_OBJECT_BYTES + 1;
    runtime->oldest_generation = SGEN_OLD_GENERATION;
    runtime->buffer_bytes = MONO_BUFFER_BYTES;
    runtime->buffer_next_offset = self->counters.thread.buffer_next;
    runtime->has_counters = mono_byte_counters_find(&code, &self->counters);
    runtime->needs_watchpoints = has_managed_allocators(process_pid(runtime->process));
    return true;
}

/* A context begins as a node of the list of threads: the link, and then the key. */
static uint64_t thread_of_context(const struct runtime *runtime, uint64_t context)
{
    uint64_t thread;

    return process_read(runtime->process, context + sizeof(thread), &thread, sizeof(thread))
               ? thread
               : 0;
}

static bool read_counters(const struct runtime *runtime, GArray *threads, uint64_t *total)
{
    const struct mono_runtime *self = (const struct mono_runtime *)runtime;

    return mono_byte_counters_read(&self->counters, runtime->process, threads, total);
}

static struct heap_reader *open_heap(const struct runtime *runtime, GError **error)
{
    return sgen_open_heap(&((const struct mono_runtime *)runtime)->view, error);
}

static char **append_to(char **environment, const char *variable, const char *separator,
                        const char *more)
{
    const char *old = g_environ_getenv(environment, variable);
    g_autofree char *value = old && *old ? g_strconcat(old, separator, more, NULL) : g_strdup(more);

    return g_environ_setenv(environment, variable, value, true);
}

/* Precompiled code has no hooks, so all is compiled anew. */
static char **prepare_calls_launch(char **environment, const char *directory,
                                   G_GNUC_UNUSED const char **problem)
{
    environment = append_to(environment, "MONO_ENV_OPTIONS", " ", "--profile=allocbpf -O=-aot");
    return append_to(environment, "LD_LIBRARY_PATH", ":", directory);
}

extern const struct work_clues mono_work_clues;

const struct runtime_ops mono_runtime_ops = {
    .size = sizeof(struct mono_runtime),
    .kind = RUNTIME_MONO,
    .find_module = find_module,
    .program_name = program_name,
    .find_names = find_names,
    .find_probes = find_probes,
    .read_counters = read_counters,
    .check_liveness = sgen_check_liveness,
    .open_heap = open_heap,
    .prepare_exact_launch = turn_off_managed_allocators,
    .agent = "libmono-profiler-allocbpf.so",
    .prepare_calls_launch = prepare_calls_launch,
    .thread_of_context = thread_of_context,
    .describe_bump = mono_describe_bump,
    .timers_lose_context = true,
    .work_clues = &mono_work_clues,
    .supported = "Mono 6.8 to 6.12 with its default GC, SGen",
};
