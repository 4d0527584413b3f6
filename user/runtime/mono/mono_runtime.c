#include "mono_runtime.h"

#include "byte_counters.h"
#include "managed_allocators.h"
#include "mono/mono_managed.h"
#include "sgen_heap.h"
#include "sgen_walk.h"

#include <allocbpf/error.h>

struct mono_runtime {
    struct runtime runtime;
    struct mono_byte_counters counters;
    struct mono_view view;
    struct sgen_tables tables;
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

/* Returns false for an event that is no step of ours. */
static bool describe_step(int64_t kind, struct probe_point *point)
{
    point->is_pause = kind == GC_BEFORE_STOP || kind == GC_AFTER_RESTART;
    point->is_beginning = (struct probe_argument){
        CPU_NO_REGISTER, .offset = kind == GC_BEFORE_STOP || kind == GC_START};
    return point->is_pause || kind == GC_START || kind == GC_END;
}

static bool add_gc_probes(struct runtime *runtime, const GArray *guards, GError **error)
{
    unsigned kinds = 0;

    for (guint i = 0; i < guards->len; i++) {
        const struct guard *guard = &g_array_index(guards, struct guard, i);
        struct value kind = guard->arguments[0], generation = guard->arguments[1];
        struct probe_point point = {.role = PROBE_GC};

        if (!value_is_constant(kind) || (uint64_t)kind.offset >= GC_KIND_COUNT ||
            !runtime_argument_of(generation, runtime->managed->module, &point.generation))
            return fail(error, ERROR_FAILED, "the arguments of a collection's event are not known");
        kinds |= 1U << kind.offset;
        if (describe_step(kind.offset, &point) &&
            !runtime_add_probe(runtime, runtime->managed->module, guard->branch, &point, error))
            return false;
    }
    return kinds == ALL_GC_KINDS ||
           fail(error, ERROR_FAILED, "its collections do not have the steps that SGen's have");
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
    g_autoptr(GArray) steps = mono_guards_of(&code, "gc_event");
    /* These never run, but they mark the allocators. */
    g_autoptr(GArray) allocations = mono_guards_of(&code, "gc_allocation");

    if (!mono_add_alloc_probes(runtime, program, allocations, &self->counters.thread, error) ||
        !add_gc_probes(runtime, steps, error) || !runtime_run_finders(code, error) ||
        (runtime->modes & MODE_SNAPSHOT &&
         !sgen_find_tables(program, runtime->managed->module->bias, &self->tables, error)) ||
        (runtime->modes & (MODE_LIFETIME | MODE_SNAPSHOT) &&
         !sgen_add_hold_probe(runtime, program, error)))
        return false;
    runtime->large_object_bytes = MAX_SMALL_OBJECT_BYTES + 1;
    runtime->oldest_generation = SGEN_OLD_GENERATION;
    runtime->buffer_bytes = MONO_BUFFER_BYTES;
    runtime->buffer_next_offset = self->counters.thread.buffer_next;
    runtime->has_counters = mono_byte_counters_find(runtime, program, &self->counters);
    runtime->needs_watchpoints = mono_has_managed_allocators(process_pid(runtime->process));
    return true;
}

/* A context begins as a node of the list of threads: the link, and then the key. */
static uint64_t thread_of_context(const struct runtime *runtime, uint64_t context)
{
    return process_pointer(runtime->process, context + sizeof(uint64_t));
}

static bool read_counters(const struct runtime *runtime, GArray *threads, uint64_t *total)
{
    const struct mono_runtime *self = (const struct mono_runtime *)runtime;

    return mono_byte_counters_read(&self->counters, runtime->process,
                                   runtime->managed->module->bias, threads, total);
}

static bool walk_heap(struct runtime *runtime, const struct heap_moment *moment,
                      const struct heap_sink *sink)
{
    const struct mono_runtime *self = (const struct mono_runtime *)runtime;

    return sgen_walk(&self->view, &self->tables, moment, sink);
}

static char **append_to(char **environment, const char *variable, const char *separator,
                        const char *more)
{
    const char *old = g_environ_getenv(environment, variable);
    g_autofree char *value = old && *old ? g_strconcat(old, separator, more, NULL) : g_strdup(more);

    return g_environ_setenv(environment, variable, value, true);
}

/* Precompiled code has no hooks, so all is compiled anew. */
static char **prepare_calls_launch(char **environment, const char *directory, const char **problem)
{
    (void)problem;
    environment = append_to(environment, "MONO_ENV_OPTIONS", " ", "--profile=allocbpf -O=-aot");
    return append_to(environment, "LD_LIBRARY_PATH", ":", directory);
}

const struct runtime_ops mono_runtime_ops = {
    .size = sizeof(struct mono_runtime),
    .kind = RUNTIME_MONO,
    .find_module = find_module,
    .program_name = program_name,
    .find_names = find_names,
    .find_probes = find_probes,
    .read_counters = read_counters,
    .check_liveness = sgen_check_liveness,
    .walk_heap = walk_heap,
    .prepare_exact_launch = mono_turn_off_managed_allocators,
    .agent = "libmono-profiler-allocbpf.so",
    .prepare_calls_launch = prepare_calls_launch,
    .thread_of_context = thread_of_context,
    .describe_bump = mono_describe_bump,
    .supported = "Mono 6.8 to 6.12 with its default collector, SGen",
};
