/* Collections and pauses. Its probes are armed in any mode: unload_source.c needs their count. */
#include "source.h"

#include <allocbpf/units.h>
#include <gc.skel.h>

#define MAX_GENERATIONS 4

struct gc_watch {
    const struct source_context *context;
    const struct target *target;
    struct probe_set *probes;
    /* Mono's tools pair a beginning and an end by their thread, though the threads may differ. */
    uint32_t pausing_tid, collecting_tids[MAX_GENERATIONS];
};

SOURCE_PROGRAM(gc_bpf)

static void *arm(const struct source_context *context, void *skeleton, struct target *target,
                 GError **error)
{
    struct gc_watch watch = {context, target};
    struct gc_bpf *program = skeleton;

    program->bss->suspended_ns[target->index] = program->bss->resumed_ns[target->index] = now_ns();
    watch.probes = source_arm(context, program->obj, target, 1U << PROBE_GC, error);
    return watch.probes ? g_memdup2(&watch, sizeof(watch)) : NULL;
}

static void consume(void *pointer, const struct record_header *header)
{
    struct gc_watch *watch = pointer;
    const struct gc_record *record = (const struct gc_record *)header;

    if (header->kind != RECORD_GC || !modes_have(watch->context->config->modes, TRAIT_GC))
        return;

    bool is_pause = record->step == GC_PAUSE_BEGIN || record->step == GC_PAUSE_END;
    bool is_beginning = record->step == GC_PAUSE_BEGIN || record->step == GC_COLLECTION_BEGIN;
    uint32_t generation = MIN(record->generation, MAX_GENERATIONS - 1);
    uint32_t *tid = is_pause ? &watch->pausing_tid : &watch->collecting_tids[generation];
    struct event event = {
        .kind = EVENT_GC,
        .pid = (uint32_t)watch->target->pid,
        .tid = is_beginning ? header->tid : *tid,
        .time_ns = header->time_ns,
        .gc = {record->step, generation},
    };

    /* An end has no thread if it began before the recording did. */
    if (event.tid)
        event_emit(watch->context->sink, &event);
    *tid = is_beginning ? header->tid : 0;
}

static void disarm(void *pointer)
{
    struct gc_watch *watch = pointer;

    g_clear_pointer(&watch->probes, probe_set_free);
}

const struct source_ops gc_source = {
    .is_wanted = source_is_for_any_runtime,
    .open = open_program,
    .close = close_program,
    .arm = arm,
    .consume = consume,
    .disarm = disarm,
    .release = g_free,
};
