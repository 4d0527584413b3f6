/* Each exception that is thrown, with its type and stack. */
#include "source.h"
#include "throw_probes.h"

#include <exceptions.skel.h>

SOURCE_PROGRAM(exceptions_bpf)

static uint32_t unknown_rethrower(struct catalog *catalog)
{
    const struct event_location place = {.offset = OFFSET_UNKNOWN, .reason = REASON_RETHROW};

    return catalog_stack_at(catalog, STACK_EMPTY, catalog_intern(catalog, ID_METHOD, NAME_UNKNOWN),
                            catalog_location(catalog, &place));
}

static void take_overflow(void *pointer, const void *entry, const struct overflow_total *total)
{
    const struct source_state *state = pointer;
    const struct overflow_key *key = entry;
    uint32_t stack = key->role ? unknown_rethrower(state->catalog) : stacks_unknown(state->catalog);

    event_emit(state->sink, &(struct event){EVENT_THROW, state->pid, key->tid, now_ns(),
                                            .alloc = {source_type_at(state, key->type_handle),
                                                      stack, 0, total->weight}});
}

static void consume(void *pointer, const struct record_header *header)
{
    const struct source_state *state = pointer;
    const struct runtime_event_record *record = (const struct runtime_event_record *)header;

    if (header->kind != RECORD_OWN)
        return;

    struct event event = source_event(state, EVENT_THROW, header);

    event.alloc =
        (struct event_alloc){source_type_at(state, record->subject),
                             stacks_of_record(state->stacks, header, record->registers), 0, 1, 1};
    event.labels = stacks_last_flow(state->stacks).labels;
    event_emit(state->sink, &event);
}

const struct source_ops exceptions_source = {
    .modes = MODE_EXCEPTIONS,
    .open = open_program,
    .finders =
        &(const struct probe_finders){
            {[RUNTIME_CORECLR] = throw_find_in_coreclr, [RUNTIME_MONO] = throw_find_in_mono}},
    .consume = consume,
    .take_overflow = take_overflow,
};
