#include "target.h"

#include "binary/usdt_notes.h"

#include <allocbpf/error.h>
#include <allocbpf/units.h>
#include <malloc.h>

#define SLOW_START_UP_NS (10 * NS_PER_S)
#define WRAPPER_NS (200 * NS_PER_MS)
#define RETRY_US 10000

const char *const loader_hooks[] = {"_dl_debug_state", NULL};

char *target_name_of(pid_t pid)
{
    g_autoptr(Process) process = process_open(pid, NULL);
    char *name = process ? runtime_program_name(process) : NULL;

    return name ? name : proc_executable_name(pid);
}

static void adopt_runtime(struct target *target)
{
    g_free(target->name);
    target->name = target->runtime->ops->program_name(target->pid);
    if (target->has_cpu_samples)
        runtime_tell_work(target->runtime);
    symbolizer_set_managed(target->symbolizer, target->runtime->managed);
}

bool target_find_runtime(struct target *target)
{
    unsigned generation = process_generation(target->process);
    g_autoptr(GError) problem = NULL;

    if (target->runtime || (target->retry_ns ? now_ns() < target->retry_ns
                                             : generation == target->examined_generation))
        return false;
    target->examined_generation = generation;
    if (!runtime_is_loaded(target->process))
        return false;
    g_clear_pointer(&target->runtime_problem, g_free);
    target->runtime = runtime_open(target->process, 0, NULL, &problem);
    if (target->runtime) {
        adopt_runtime(target);
        return true;
    }

    /* A young runtime's tables may be half made. */
    uint64_t age_ns = process_age_ns(target->process);

    target->retry_ns = now_ns() + (problem->code == ERROR_STARTING ? age_ns / 16 : age_ns);
    if (problem->code == ERROR_UNKNOWN_BUILD ||
        (problem->code != ERROR_STARTING && age_ns > START_UP_NS))
        target->runtime_problem =
            g_strdup_printf("its code is named only by its symbols and its perf map, since %.*s",
                            (int)strcspn(problem->message, "\n"), problem->message);
    return false;
}

void target_advance(struct target *target)
{
    target->advanced_ns = now_ns();
    symbolizer_advance(target->symbolizer);
}

const char *target_runtime_name(const struct target *target)
{
    return target->runtime ? target->runtime->description : "";
}

GPtrArray *modules_with_usdt(struct process *process, const struct usdt_probe *probe)
{
    const GArray *mappings = process_mappings(process);
    GPtrArray *modules = g_ptr_array_new();

    for (guint i = 0; i < mappings->len; i++) {
        const struct module *module =
            process_module_at(process, g_array_index(mappings, struct mapping, i).range.start);

        if (module && !g_ptr_array_find(modules, module, NULL) &&
            elf_image_has_usdt(module->image, probe->provider, probe->name))
            g_ptr_array_add(modules, (void *)module);
    }
    return modules;
}

GArray *probes_on_exports(struct process *process, const char *const *functions,
                          enum probe_role role)
{
    struct probe probe = {.point.role = role,
                          .module = process_module_exporting(process, functions[0])};
    GArray *probes = g_array_new(false, false, sizeof(probe));

    for (; probe.module && *functions; functions++) {
        uint64_t address = elf_image_export(probe.module->image, *functions);

        if (address && elf_image_offset_of(probe.module->image, address, &probe.file_offset))
            g_array_append_val(probes, probe);
    }
    return probes;
}

struct target *target_open(pid_t pid, source_list sources, const struct record_config *config,
                           GError **error)
{
    g_autoptr(Target) target = g_new0(struct target, 1);

    target->index = NO_TARGET;
    target->process = process_open(pid, error);
    if (!target->process || !sources_check_process(sources, config, target->process, error))
        return NULL;
    target->pid = process_pid(target->process);
    target->start_ticks = proc_start_ticks(target->pid);
    target->stack_start = proc_stack_start(target->pid);
    target->name = proc_executable_name(target->pid);
    target->has_cpu_samples = (config->modes & MODE_CPU) != 0;
    target->symbolizer = symbolizer_new(target->process, config->symbols);
    if (!modes_have(config->modes, TRAIT_RUNTIME)) {
        target_find_runtime(target);
        return g_steal_pointer(&target);
    }

    g_autoptr(GPtrArray) finders = sources_finders(sources, config->modes);

    target->runtime = runtime_open(target->process, config->modes, finders, error);
    if (!target->runtime)
        return NULL;
    adopt_runtime(target);
    /* The runtime's disassembly is over. */
    elf_images_release_pages();
    malloc_trim(0);
    return g_steal_pointer(&target);
}

struct target *target_unreadable(pid_t pid, const char *name)
{
    return g_memdup2(&(struct target){pid, .name = g_strdup(name), .index = NO_TARGET},
                     sizeof(struct target));
}

/* A process in the middle of starting can fail in any way: it may be between two programs, or its
 * runtime's tables may be half made. */
bool target_may_open_later(const GError *problem, uint64_t age_ns)
{
    return problem->code != ERROR_DENIED && problem->code != ERROR_UNKNOWN_BUILD &&
           age_ns < (problem->code == ERROR_STARTING ? SLOW_START_UP_NS : START_UP_NS);
}

struct target *target_await(pid_t pid, source_list sources, const struct record_config *config,
                            const atomic_bool *is_stopping, GError **error)
{
    /* A wrapper that is about to call exec would pass for the target, and end the recording. */
    while (!modes_have(config->modes, TRAIT_PROBES) && proc_age_ns(pid) < WRAPPER_NS)
        g_usleep(RETRY_US);
    for (;;) {
        g_autoptr(GError) problem = NULL;
        uint64_t age_ns = proc_age_ns(pid);
        struct target *target = target_open(pid, sources, config, &problem);

        if (target)
            return target;
        if (*is_stopping || !target_may_open_later(problem, age_ns)) {
            g_propagate_error(error, g_steal_pointer(&problem));
            return NULL;
        }
        g_usleep(RETRY_US);
    }
}

void target_free(struct target *target)
{
    if (!target)
        return;
    symbolizer_free(target->symbolizer);
    runtime_free(target->runtime);
    process_free(target->process);
    g_free(target->runtime_problem);
    g_free(target->name);
    g_free(target);
}
