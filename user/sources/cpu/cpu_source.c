/* CPU samples, from the kernel's software clock on each CPU. See docs/internals/cpu.md. */
#include "cpu_clock.h"
#include "cpu_records.h"
#include "registry.h"

#include <allocbpf/error.h>
#include <allocbpf/units.h>
#include <bpf/bpf.h>
#include <cpu.skel.h>
#include <errno.h>
#include <inttypes.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <unistd.h>

#define KERNEL_SUFFIX "_[k]" /* as flamegraph.pl knows it */
#define RATE_LIMIT_PATH "/proc/sys/kernel/perf_event_max_sample_rate"

struct cpu_state {
    struct source_state base;
    struct cpu_clocks clocks;
    uint64_t weight; /* how many samples a tick of the clock counts for */
    struct cpu_bpf *program;
    GHashTable *kernel_methods; /* address -> id */
};

SOURCE_PROGRAM(cpu_bpf)

static void release(void *pointer)
{
    struct cpu_state *state = pointer;

    cpu_clocks_clear(&state->clocks);
    g_hash_table_unref(state->kernel_methods);
}

/* The kernel shares its limit among its own ticks, and stops a clock that has used its share until
 * the next of them. With a share of one it always does, so only a long period loses little. */
static uint64_t unthrottled_hz(uint64_t limit)
{
    uint64_t tick_hz = (NS_PER_S + kernel_tick_ns() / 2) / MAX(kernel_tick_ns(), 1);

    return MAX((limit - 1) / tick_hz * tick_hz * 9 / 10, tick_hz / 20);
}

/* Slows the clocks if they would be throttled. The kernel may lower its limit at any time. */
static void keep_to_rate_limit(struct cpu_state *state)
{
    g_autofree char *text = NULL;
    uint64_t hz = (uint64_t)state->base.context->config->cpu_hz;
    uint64_t limit =
        g_file_get_contents(RATE_LIMIT_PATH, &text, NULL, NULL) ? strtoul(text, NULL, 10) : 0;
    uint64_t weight = limit ? 1 + (hz - 1) / unthrottled_hz(limit) : 1;
    uint64_t period_ns = weight * NS_PER_S / hz;

    if (weight <= state->weight || !state->clocks.links->len)
        return;
    state->weight = weight;
    for (guint i = 0; i < state->clocks.fds->len; i++)
        ioctl(g_array_index(state->clocks.fds, int, i), PERF_EVENT_IOC_PERIOD, &period_ns);
    source_warn(&state->base,
                "kernel.perf_event_max_sample_rate is %" PRIu64
                ", so the CPU is sampled at %" PRIu64 " Hz and each sample counts %" PRIu64
                " times. Raise it with sysctl, or lower -F.",
                limit, hz / weight, weight);
}

static bool arm(void *pointer, GError **error)
{
    struct cpu_state *state = pointer;
    const struct source_context *context = state->base.context;

    state->program = state->base.source->program;
    state->weight = 1;
    state->kernel_methods = g_hash_table_new(NULL, NULL);
    state->program->bss->scope = context->is_launch
                                     ? (struct cpu_scope){.ancestor = (uint32_t)getpid()}
                                     : (struct cpu_scope){.pid = (uint32_t)context->pid};
    /* So that a launch's orphaned processes stay our descendants. */
    if (context->is_launch)
        prctl(PR_SET_CHILD_SUBREAPER, 1);

    int cause = cpu_clocks_start(&state->clocks, state->program->progs.on_tick,
                                 (uint64_t)context->config->cpu_hz);

    if (cause == EACCES || cause == EPERM)
        return fail(error, ERROR_DENIED, "sampling the CPU clock is not permitted");
    if (cause)
        return fail(
            error, ERROR_FAILED,
            "the CPU clock cannot be sampled: %s.\nallocbpf needs a kernel with perf events.",
            g_strerror(cause));
    keep_to_rate_limit(state);
    return true;
}

static uint32_t name_kernel_code(struct cpu_state *state, uint64_t address)
{
    struct kernel_lookup *lookup = &state->program->bss->lookup;
    struct bpf_test_run_opts options = {.sz = sizeof(options)};

    *lookup = (struct kernel_lookup){address};
    bpf_prog_test_run_opts(bpf_program__fd(state->program->progs.name_kernel_code), &options);

    g_autofree char *name =
        g_strdup_printf("%.*s" KERNEL_SUFFIX, (int)strcspn(lookup->name, " "), lookup->name);
    bool is_named = lookup->name[0] && !g_ascii_isdigit(lookup->name[0]);

    return catalog_intern(state->base.catalog, ID_METHOD, is_named ? name : NAME_KERNEL);
}

static uint32_t kernel_method(struct cpu_state *state, uint64_t address)
{
    void *id = g_hash_table_lookup(state->kernel_methods, GSIZE_TO_POINTER(address));

    if (!id) {
        id = GUINT_TO_POINTER(name_kernel_code(state, address));
        g_hash_table_insert(state->kernel_methods, GSIZE_TO_POINTER(address), id);
    }
    return GPOINTER_TO_UINT(id);
}

static uint32_t add_kernel_frames(struct cpu_state *state, const struct cpu_record *record,
                                  struct catalog *catalog, uint32_t stack)
{
    uint32_t last = 0;

    for (size_t i = MIN(record->kernel_depth, MAX_KERNEL_FRAMES); i-- > 0;) {
        uint32_t method = kernel_method(state, record->kernel_frames[i] - (i > 0));

        /* Frames without names say no more than one of them does. */
        if (method != last || method != catalog_intern(state->base.catalog, ID_METHOD, NAME_KERNEL))
            stack = catalog_stack(catalog, stack, method);
        last = method;
    }
    return stack;
}

static void consume(void *pointer, const struct record_header *header)
{
    struct cpu_state *state = pointer;
    const struct cpu_record *record = (const struct cpu_record *)header;
    struct registry *registry = state->base.context->registry;
    uint32_t stack = STACK_EMPTY, labels = 0;

    if (header->kind != RECORD_CPU || !header->tid)
        return;

    g_autofree char *comm = g_strndup(record->process_name, TASK_NAME_BYTES);
    g_autofree char *thread = g_strndup(record->thread_name, TASK_NAME_BYTES);
    struct target *target =
        registry_meet(registry, &(struct sighting){(pid_t)record->pid, record->start_ns,
                                                   record->stack_start, comm});
    struct stack_sample sample = stack_sample_of(header, record->registers);

    if (!target)
        return;
    if (record->registers.pc)
        stack = registry_unwind(registry, target, &sample, thread, header->time_ns);
    else if (!record->kernel_depth)
        stack = stacks_unknown(target->catalog);
    if (record->registers.pc && target->stacks)
        labels = stacks_last_flow(target->stacks).labels;
    registry_announce(registry, target, header->time_ns, true);
    /* A thread often gets its name after it has started. */
    registry_name_thread(registry, target, header->tid, thread, header->time_ns);
    stack = add_kernel_frames(state, record, target->catalog, stack);
    for (uint64_t i = 0; i < state->weight; i++) {
        uint64_t time_ns =
            header->time_ns + i * NS_PER_S / (uint64_t)state->base.context->config->cpu_hz;

        event_emit(state->base.sink, &(struct event){EVENT_CPU, record->pid, header->tid, time_ns,
                                                     .cpu_stack = stack, .labels = labels});
    }
}

static void flush(void *state, bool is_last G_GNUC_UNUSED)
{
    keep_to_rate_limit(state);
}

static void disarm(void *state)
{
    g_ptr_array_set_size(((struct cpu_state *)state)->clocks.links, 0);
}

const struct source_ops cpu_source = {
    .modes = MODE_CPU,
    .is_global = true,
    .open = open_program,
    .state_bytes = sizeof(struct cpu_state),
    .arm = arm,
    .consume = consume,
    .flush = flush,
    .disarm = disarm,
    .release = release,
};
