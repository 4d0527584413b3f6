#include "mono_runtime.h"

#include "byte_counters.h"
#include "mono/mono_managed.h"

#include <allocbpf/error.h>

/* MonoProfilerGCEvent */
enum {
    GC_START = 0,
    GC_END = 5,
    GC_BEFORE_STOP = 6,
    GC_AFTER_RESTART = 9,
    GC_KIND_COUNT = 12,
    ALL_GC_KINDS = 0xfe1, /* 0, and 5 to 11 */
};

struct mono_runtime {
    struct runtime runtime;
    struct mono_byte_counters counters;
    bool has_counters;
};

static const struct module *find_module(struct process *process)
{
    return process_module_exporting(process, "mono_get_root_domain");
}

static bool step_of(int64_t kind, __u32 *step)
{
    static const int64_t kinds[] = {
        [GC_PAUSE_BEGIN] = GC_BEFORE_STOP,
        [GC_COLLECTION_BEGIN] = GC_START,
        [GC_COLLECTION_END] = GC_END,
        [GC_PAUSE_END] = GC_AFTER_RESTART,
    };

    for (*step = 0; *step < G_N_ELEMENTS(kinds); ++*step) {
        if (kinds[*step] == kind)
            return true;
    }
    return false;
}

static bool add_gc_sites(struct runtime *runtime, const GArray *guards, GError **error)
{
    unsigned kinds = 0;

    for (guint i = 0; i < guards->len; i++) {
        const struct guard *guard = &g_array_index(guards, struct guard, i);
        struct value kind = guard->arguments[0], generation = guard->arguments[1];
        struct probe_site site = {
            .role = PROBE_GC,
            .generation = {generation.origin, generation.kind == VALUE_LOAD, generation.offset},
        };

        if (guard->event != MONO_EVENT_GC)
            continue;
        if (!value_is_constant(kind) || (uint64_t)kind.offset >= GC_KIND_COUNT || !generation.kind)
            return fail(error, ERROR_FAILED, "the arguments of a collection's event are not known");
        kinds |= 1U << kind.offset;
        if (step_of(kind.offset, &site.gc_step) &&
            !runtime_add_probe(runtime, runtime->managed->module, guard->branch, &site, error))
            return false;
    }
    return kinds == ALL_GC_KINDS ||
           fail(error, ERROR_FAILED, "its collections do not have the steps that SGen's have");
}

/* Mono frees the root domain too, when it shuts down. */
static bool add_unload_site(struct runtime *runtime, const GArray *guards, GError **error)
{
    const struct probe_site site = {.role = PROBE_UNLOAD};

    for (guint i = 0; i < guards->len; i++) {
        const struct guard *guard = &g_array_index(guards, struct guard, i);

        if (guard->event == MONO_EVENT_DOMAIN_UNLOADING)
            return runtime_add_probe(runtime, runtime->managed->module, guard->branch, &site,
                                     error);
    }
    return fail(error, ERROR_FAILED, "the unloading of a domain was not found");
}

static bool examine(struct mono_runtime *self, const struct module *module, GError **error)
{
    struct runtime *runtime = &self->runtime;
    g_autoptr(Program) program = program_new(module->image);
    struct mono_view mono = {runtime->process, module};
    bool has_layout = mono_layout_find(program, &mono.layout, error);

    runtime->description = g_strstrip(g_strconcat("Mono ", mono.layout.version, NULL));
    if (!has_layout)
        return false;
    runtime->managed = mono_managed_new(&mono, error);

    g_autoptr(GArray) guards = runtime->managed ? mono_find_guards(program, error) : NULL;

    if (!guards || !mono_add_alloc_sites(runtime, program, guards, &self->counters.thread, error) ||
        !add_gc_sites(runtime, guards, error) || !add_unload_site(runtime, guards, error))
        return false;
    runtime->buffer_next_offset = self->counters.thread.buffer_next;
    self->has_counters = mono_byte_counters_find(program, &self->counters);
    if (!self->has_counters)
        runtime->caveat = g_strdup("the runtime's count of bytes was not found, so totals are "
                                   "rough. With --overhead 100 they do not depend on it.");
    return true;
}

static struct runtime *open_runtime(struct process *process, const struct module *module,
                                    GError **error)
{
    struct mono_runtime *self = g_new0(struct mono_runtime, 1);
    g_autoptr(Runtime) runtime = &self->runtime;
    g_autoptr(GError) check = NULL;

    *runtime = (struct runtime){
        .ops = &mono_runtime_ops,
        .process = process,
        .probes = g_array_new(false, false, sizeof(struct probe)),
        .buffer_bytes = MONO_BUFFER_BYTES,
    };
    if (examine(self, module, &check))
        return g_steal_pointer(&runtime);
    runtime_explain_failure(runtime, check, error);
    return NULL;
}

static bool read_counters(const struct runtime *runtime, GArray *threads, uint64_t *total)
{
    const struct mono_runtime *self = (const struct mono_runtime *)runtime;

    return self->has_counters &&
           mono_byte_counters_read(&self->counters, runtime->process,
                                   runtime->managed->module->bias, threads, total);
}

static void free_runtime(struct runtime *runtime)
{
    g_free(runtime);
}

const struct runtime_ops mono_runtime_ops = {
    .find_module = find_module,
    .open = open_runtime,
    .read_counters = read_counters,
    .free = free_runtime,
    .supported = "Mono 6.8 to 6.12 with its default collector, SGen",
};
