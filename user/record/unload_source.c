/* Keeps names right when a runtime frees code and types. It emits no events. The unloading thread
 * waits for a moment in its probe (bpf/unload.bpf.c), so this source must come last in the list:
 * it lets the thread go on. */
#include "source.h"

#include <unload.skel.h>

struct unload_watch {
    struct unload_bpf *program;
    const struct target *target;
    struct probe_set *probes;
};

SOURCE_PROGRAM(unload_bpf)

static void *arm(const struct source_context *context, void *program, struct target *target,
                 GError **error)
{
    struct unload_watch watch = {program, target};

    watch.program->bss->handled_ns[target->index] = now_ns();
    watch.program->bss->is_patient = context->modes->is_exact || context->modes->calls;
    watch.probes = source_arm(context, watch.program->obj, target,
                              1U << PROBE_UNLOAD | 1U << PROBE_RELEASE, error);
    return watch.probes ? g_memdup2(&watch, sizeof(watch)) : NULL;
}

static void consume(void *pointer, const struct record_header *record)
{
    const struct unload_watch *watch = pointer;

    if (record->kind == RECORD_UNLOAD)
        symbolizer_forget(watch->target->symbolizer);
    if (record->kind == RECORD_UNLOAD || record->kind == RECORD_RELEASE)
        watch->program->bss->handled_ns[watch->target->index] = record->time_ns;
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
    .is_wanted = modes_need_runtime,
    .open = open_program,
    .close = close_program,
    .arm = arm,
    .consume = consume,
    .disarm = disarm,
    .release = release,
};
