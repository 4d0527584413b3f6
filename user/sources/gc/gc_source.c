/* GCs and their pauses. Its probes are armed in any managed mode, since other sources need them. */
#include "source.h"

#include <allocbpf/units.h>
#include <gc.skel.h>

#define MAX_GENERATIONS 4

struct gc_state {
    struct source_state base;
    /* Mono's tools pair a beginning and an end by their thread, though the threads may differ. */
    uint32_t pausing_tid, collecting_tids[MAX_GENERATIONS];
};

SOURCE_PROGRAM(gc_bpf)

static bool arm(void *pointer, GError **error)
{
    struct source_state *state = pointer;
    struct gc_bpf *program = state->source->program;
    unsigned index = state->target->index;

    program->bss->suspended_ns[index] = program->bss->resumed_ns[index] = now_ns();
    return source_arm(state, NULL, 1U << PROBE_GC, error);
}

static void consume(void *pointer, const struct record_header *header)
{
    struct gc_state *state = pointer;
    const struct gc_record *record = (const struct gc_record *)header;

    if (header->kind != RECORD_GC || !modes_have(state->base.modes, TRAIT_GC))
        return;

    bool is_pause = record->step == GC_PAUSE_BEGIN || record->step == GC_PAUSE_END;
    bool is_beginning = record->step == GC_PAUSE_BEGIN || record->step == GC_COLLECTION_BEGIN;
    uint32_t generation = MIN(record->generation, MAX_GENERATIONS - 1);
    uint32_t *tid = is_pause ? &state->pausing_tid : &state->collecting_tids[generation];
    struct event event = {
        .kind = EVENT_GC,
        .pid = state->base.pid,
        .tid = is_beginning ? header->tid : *tid,
        .time_ns = header->time_ns,
        .gc = {record->step, generation},
    };

    /* An end has no thread if it began before the recording did. */
    if (event.tid)
        event_emit(state->base.sink, &event);
    *tid = is_beginning ? header->tid : 0;
}

const struct source_ops gc_source = {
    .trait = TRAIT_RUNTIME,
    .allows_delay = true,
    .open = open_program,
    .state_bytes = sizeof(struct gc_state),
    .arm = arm,
    .consume = consume,
};
