#include "target.h"

#include <allocbpf/error.h>
#include <allocbpf/units.h>
#include <malloc.h>

#define START_UP_NS (2 * NS_PER_S)
#define SLOW_START_UP_NS (10 * NS_PER_S)
#define RETRY_US 10000

char *target_name_of(pid_t pid)
{
    g_autoptr(Process) process = process_open(pid, NULL);
    char *name = process ? runtime_program_name(process) : NULL;

    return name ? name : proc_executable_name(pid);
}

struct target *target_open(pid_t pid, enum symbol_source symbols, GError **error)
{
    g_autoptr(Target) target = g_new0(struct target, 1);

    target->process = process_open(pid, error);
    if (!target->process)
        return NULL;
    target->pid = process_pid(target->process);
    target->runtime = runtime_open(target->process, error);
    if (!target->runtime)
        return NULL;
    target->name = target->runtime->ops->program_name(target->pid);
    target->symbolizer = symbolizer_new(target->process, target->runtime->managed, symbols);
    /* The runtime's disassembly is over. */
    process_release_pages(target->process);
    malloc_trim(0);
    return g_steal_pointer(&target);
}

/* A process in the middle of starting can fail in any way: it may be between two programs, or its
 * runtime's tables may be half made. */
struct target *target_await(pid_t pid, enum symbol_source symbols, GError **error)
{
    for (;;) {
        g_autoptr(GError) problem = NULL;
        uint64_t age_ns = proc_age_ns(pid);
        struct target *target = target_open(pid, symbols, &problem);

        if (target)
            return target;
        if (problem->code == ERROR_DENIED ||
            age_ns >= (problem->code == ERROR_STARTING ? SLOW_START_UP_NS : START_UP_NS)) {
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
    g_free(target->name);
    g_free(target);
}
