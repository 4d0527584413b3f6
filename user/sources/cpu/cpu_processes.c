#include "cpu_processes.h"

#include "find_process.h"

#include <allocbpf/units.h>
#include <errno.h>
#include <unistd.h>

#define MAX_OPEN_PROCESSES 4096
/* Naming new code takes a megabyte or so in each process. Only the busiest few keep that. */
#define RECENT_PROCESSES 8

struct sampled {
    const struct source_context *context;
    uint64_t start_ns, stack_start;
    struct target *target; /* NULL if it cannot be read */
    struct stacks *stacks;
    uint64_t advanced_ns;
    bool is_announced, is_picked;
    bool has_fresh_samples; /* since the last flush */
};

struct cpu_processes {
    const struct source_context *context;
    struct record_config config;
    GHashTable *by_pid; /* -> struct sampled */
    uint64_t own_stack_start;
    uint32_t recent[RECENT_PROCESSES];
    unsigned next_recent;
};

static void sampled_free(void *pointer)
{
    struct sampled *sampled = pointer;

    if (sampled->target && sampled->is_announced) {
        symbolizer_advance(sampled->target->symbolizer);
        stacks_name_late(sampled->stacks, true);
        source_warn_of_names(sampled->context, sampled->target);
    }
    stacks_free(sampled->stacks);
    target_free(sampled->target);
    g_free(sampled);
}

struct cpu_processes *cpu_processes_new(const struct source_context *context)
{
    struct cpu_processes *processes = g_new0(struct cpu_processes, 1);

    processes->context = context;
    processes->own_stack_start = proc_stack_start(getpid());
    processes->config.symbols = context->config->symbols;
    processes->by_pid = g_hash_table_new_full(NULL, NULL, NULL, sampled_free);
    return processes;
}

void cpu_processes_free(struct cpu_processes *processes)
{
    if (!processes)
        return;
    g_hash_table_unref(processes->by_pid);
    g_free(processes);
}

static struct sampled *find(const struct cpu_processes *processes, uint32_t pid)
{
    return g_hash_table_lookup(processes->by_pid, GUINT_TO_POINTER(pid));
}

static bool is_picked(const struct sampled *sampled)
{
    const char *name = sampled->context->name;

    return !name || (sampled->target && process_has_name(sampled->target->process, name));
}

static struct sampled *open_sampled(struct cpu_processes *processes,
                                    const struct cpu_record *record)
{
    struct sampled *sampled = g_new0(struct sampled, 1);
    pid_t pid = (pid_t)record->pid;

    *sampled = (struct sampled){processes->context, record->start_ns, record->stack_start};
    if (record->stack_start && g_hash_table_size(processes->by_pid) < MAX_OPEN_PROCESSES)
        sampled->target = target_open(pid, NULL, &processes->config, NULL);
    /* It may have called exec since the sample, and the new program's names would be wrong. */
    if (sampled->target && proc_stack_start(pid) != record->stack_start)
        g_clear_pointer(&sampled->target, target_free);
    if (sampled->target)
        sampled->stacks = stacks_new(sampled->target->symbolizer, processes->context->catalog);
    sampled->is_picked = is_picked(sampled);
    g_hash_table_insert(processes->by_pid, GUINT_TO_POINTER(record->pid), sampled);
    return sampled;
}

static void announce(struct sampled *sampled, const struct cpu_record *record)
{
    g_autofree char *name = g_strndup(record->process_name, TASK_NAME_BYTES);
    const struct target *target = sampled->target;
    uint64_t start_ticks = sampled->start_ns / (NS_PER_S / sysconf(_SC_CLK_TCK));
    struct event_process process = {
        target ? target->name : name, target ? target_runtime_name(target) : "",
        process_identity_from(start_ticks, sampled->stack_start), .is_only_sampled = true};

    event_emit(sampled->context->sink,
               &(struct event){EVENT_PROCESS, record->pid, .time_ns = record->header.time_ns,
                               .process = process});
    sampled->is_announced = true;
}

static void note_recent(struct cpu_processes *processes, uint32_t pid)
{
    for (int i = 0; i < RECENT_PROCESSES; i++) {
        if (processes->recent[i] == pid)
            return;
    }

    uint32_t *oldest = &processes->recent[processes->next_recent++ % RECENT_PROCESSES];
    const struct sampled *sampled = find(processes, *oldest);

    if (sampled && sampled->target)
        symbolizer_trim(sampled->target->symbolizer);
    *oldest = pid;
}

static uint32_t unwind(struct sampled *sampled, const struct cpu_record *record)
{
    struct stack_sample stack = stack_sample_of(&record->header, record->registers);

    if (record->header.time_ns > sampled->advanced_ns) {
        sampled->advanced_ns = now_ns();
        symbolizer_advance(sampled->target->symbolizer);
    }

    uint32_t id = stacks_to_leaf(sampled->stacks, &stack);

    /* It is the unwinding that comes across a library that is new. */
    if (!target_find_runtime(sampled->target))
        return id;
    sampled->is_announced = false;
    return stacks_to_leaf(sampled->stacks, &stack);
}

bool cpu_processes_stack(struct cpu_processes *processes, const struct cpu_record *record,
                         uint32_t *stack)
{
    struct sampled *sampled = find(processes, record->pid);

    /* Until its exec, the launched command is a copy of allocbpf. */
    if (processes->context->is_launch && record->stack_start == processes->own_stack_start &&
        !strncmp(record->process_name, program_invocation_short_name, TASK_NAME_BYTES - 1))
        return false;
    /* A process has no stack's start in the middle of an exec, nor at its end. */
    if (!sampled || record->start_ns != sampled->start_ns ||
        (record->stack_start && record->stack_start != sampled->stack_start))
        sampled = open_sampled(processes, record);
    /* A host is known by its program's name only once it has loaded a runtime. */
    if (!sampled->is_picked && sampled->target &&
        process_age_ns(sampled->target->process) < START_UP_NS) {
        process_refresh(sampled->target->process);
        sampled->is_picked = is_picked(sampled);
    }
    if (!sampled->is_picked)
        return false;
    *stack = STACK_EMPTY;
    if (record->registers.pc && sampled->target) {
        note_recent(processes, record->pid);
        *stack = unwind(sampled, record);
    } else if (record->registers.pc || !record->kernel_depth) {
        *stack = stacks_unknown(processes->context->catalog);
    }
    if (!sampled->is_announced)
        announce(sampled, record);
    sampled->has_fresh_samples = true;
    return true;
}

void cpu_processes_forget_code(struct cpu_processes *processes, pid_t tid)
{
    const struct sampled *sampled = find(processes, (uint32_t)proc_process_of(tid));

    if (sampled && sampled->target)
        symbolizer_forget(sampled->target->symbolizer);
}

static gboolean flush_one(void *pid, void *pointer, void *unused)
{
    struct sampled *sampled = pointer;
    bool was_running = sampled->has_fresh_samples;

    (void)unused;
    sampled->has_fresh_samples = false;
    if (!sampled->target)
        return !was_running && proc_age_ns(GPOINTER_TO_INT(pid)) == UINT64_MAX;
    symbolizer_advance(sampled->target->symbolizer);
    stacks_name_late(sampled->stacks, false);
    return !was_running && process_is_gone(sampled->target->process);
}

void cpu_processes_flush(struct cpu_processes *processes, bool is_last)
{
    if (is_last)
        g_hash_table_remove_all(processes->by_pid);
    else
        g_hash_table_foreach_remove(processes->by_pid, flush_one, NULL);
}
