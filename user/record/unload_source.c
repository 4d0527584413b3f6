/* Keeps names right when a runtime frees code and types. The unloading thread
 * waits for a moment in its probe (bpf/unload.bpf.c), so this source must come last in the list:
 * it lets the thread go on. */
#include "source.h"

#include <unload.skel.h>

struct unload_watch {
    const struct source_context *context;
    struct unload_bpf *program;
    const struct target *target;
    struct probe_set *probes;
    bool has_warned;
};

SOURCE_PROGRAM(unload_bpf)

static void *arm(const struct source_context *context, void *program, struct target *target,
                 GError **error)
{
    struct unload_watch watch = {context, program, target};

    watch.program->bss->handled_ns[target->index] = now_ns();
    watch.program->bss->has_overtaken[target->index] = false;
    watch.probes = source_arm(context, watch.program->obj, target,
                              1U << PROBE_UNLOAD | 1U << PROBE_RELEASE, error);
    return watch.probes ? g_memdup2(&watch, sizeof(watch)) : NULL;
}

static void consume(void *pointer, const struct record_header *record)
{
    const struct unload_watch *watch = pointer;
    volatile __u64 *handled_ns = &watch->program->bss->handled_ns[watch->target->index];

    if (record->kind == RECORD_UNLOAD)
        symbolizer_forget(watch->target->symbolizer);
    if (record->kind == RECORD_UNLOAD || record->kind == RECORD_RELEASE)
        *handled_ns = MAX(*handled_ns, record->time_ns);
}

static void flush(void *pointer, bool is_last, struct event_progress *progress)
{
    struct unload_watch *watch = pointer;

    (void)progress;
    (void)is_last;
    if (watch->has_warned || !watch->program->bss->has_overtaken[watch->target->index])
        return;
    watch->has_warned = true;
    source_warn_of_gap(watch->context, watch->target,
                       "it unloaded code or shut down while allocbpf was stopped or starved, so "
                       "some names may be missing or wrong.");
}

static void disarm(void *pointer)
{
    struct unload_watch *watch = pointer;

    g_clear_pointer(&watch->probes, probe_set_free);
}

static void release(void *pointer)
{
    struct unload_watch *watch = pointer;

    watch->program->bss->handled_ns[watch->target->index] = UINT64_MAX; /* nobody need wait */
    g_free(watch);
}

const struct source_ops unload_source = {
    .is_wanted = source_is_for_any_runtime,
    .open = open_program,
    .close = close_program,
    .arm = arm,
    .consume = consume,
    .flush = flush,
    .disarm = disarm,
    .release = release,
};
