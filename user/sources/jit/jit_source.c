/* The time that each method takes to compile. */
#include "jit_probes.h"
#include "source.h"

#include <jit.skel.h>

#define MAX_NESTING 32

/* A compilation can run a class's constructor, and so begin others. One that fails has no end. */
struct compilation {
    uint64_t method, sp, begin_ns, nested_ns;
};

struct compiling_thread {
    size_t depth;
    struct compilation open[MAX_NESTING];
};

SOURCE_PROGRAM(jit_bpf)

static void begin(struct compiling_thread *thread, const struct runtime_event_record *record)
{
    while (thread->depth && thread->open[thread->depth - 1].sp <= record->registers.sp)
        thread->depth--;
    if (thread->depth < MAX_NESTING)
        thread->open[thread->depth++] =
            (struct compilation){record->subject, record->registers.sp, record->header.time_ns};
}

/* An end that does not tell its method is in the same function as the beginning. */
static bool is_end_of(const struct compilation *compilation,
                      const struct runtime_event_record *record)
{
    return record->subject ? record->subject == compilation->method
                           : record->registers.sp <= compilation->sp;
}

static void end(struct source_state *state, struct compiling_thread *thread,
                const struct runtime_event_record *record)
{
    struct event event = source_event(state, EVENT_JIT, &record->header);
    size_t depth = thread->depth;

    while (depth && !is_end_of(&thread->open[depth - 1], record))
        depth--;
    if (!depth)
        return;
    thread->depth = depth - 1;

    struct compilation *ended = &thread->open[thread->depth];
    uint64_t ns = record->header.time_ns - ended->begin_ns;

    if (thread->depth)
        ended[-1].nested_ns += ns;
    event.jit = (struct event_jit){stacks_of_method(state->stacks, ended->method),
                                   ns - MIN(ended->nested_ns, ns)};
    event_emit(state->sink, &event);
}

static void consume(void *state, const struct record_header *header)
{
    const struct runtime_event_record *record = (const struct runtime_event_record *)header;

    if (header->kind != RECORD_OWN)
        return;

    struct compiling_thread *thread = source_thread(state, header->tid, sizeof(*thread));

    if (record->role == PROBE_JIT_BEGIN)
        begin(thread, record);
    else
        end(state, thread, record);
}

const struct source_ops jit_source = {
    .modes = MODE_JIT,
    .open = open_program,
    .finders =
        &(const struct probe_finders){
            {[RUNTIME_CORECLR] = jit_find_in_coreclr, [RUNTIME_MONO] = jit_find_in_mono}},
    .consume = consume,
};
