/* Who asked for each collection and why, and the heap's size after it. */
#include "gc_details_probes.h"
#include "source.h"

#include <gc_details.skel.h>

struct request {
    uint64_t time_ns;
    struct event_gc_cause cause;
};

struct details_state {
    struct source_state base;    /* its threads are struct request */
    struct event_gc_cause cause; /* of this pause; it has no reason until a collection begins */
    uint64_t resumed_ns;         /* when the last pause ended */
};

static const struct probe_finders finders = {
    {[RUNTIME_CORECLR] = gc_details_find_in_coreclr, [RUNTIME_MONO] = gc_details_find_in_mono},
    sizeof(struct gc_reasons)};

SOURCE_PROGRAM(gc_details_bpf)

static void note_request(struct details_state *state, const struct runtime_event_record *record)
{
    const struct runtime *runtime = state->base.runtime;
    const struct gc_reasons *reasons = runtime_found(runtime, &finders);
    struct request *request = source_thread(&state->base, record->header.tid, sizeof(*request));

    *request = (struct request){record->header.time_ns};
    request->cause.stack = stacks_of_record(state->base.stacks, &record->header, record->registers);
    /* The event may wait for longer than the runtime lives. */
    request->cause.reason = g_intern_string(reasons->reason_of(runtime, record->subject));
}

/* The first to ask since the last pause gets its way. Failing that, it is the last of those who
 * have had to wait. */
static bool comes_first(const struct details_state *state, uint64_t time_ns, uint64_t other_ns)
{
    if (time_ns >= state->resumed_ns && other_ns >= state->resumed_ns)
        return time_ns < other_ns;
    return time_ns > other_ns;
}

/* A server's own threads collect. Elsewhere it is the thread that asked. */
static void take_request(struct details_state *state, uint32_t collecting_tid)
{
    GHashTable *requests = state->base.threads;
    void *tid = GUINT_TO_POINTER(collecting_tid), *other_tid;
    struct request *request = g_hash_table_lookup(requests, tid), *other;
    bool is_own = request != NULL;
    GHashTableIter iterator;

    g_hash_table_iter_init(&iterator, requests);
    while (!is_own && g_hash_table_iter_next(&iterator, &other_tid, (void **)&other)) {
        if (!request || comes_first(state, other->time_ns, request->time_ns)) {
            request = other;
            tid = other_tid;
        }
    }
    if (request)
        state->cause = request->cause;
    g_hash_table_remove(requests, tid);
}

/* One request can lead to two collections in a pause. */
static void note_step(struct details_state *state, const struct gc_record *record)
{
    struct event event = source_event(&state->base, EVENT_GC_CAUSE, &record->header);

    if (record->step == GC_PAUSE_END) {
        state->resumed_ns = record->header.time_ns;
        state->cause.reason = NULL;
    }
    if (record->step != GC_COLLECTION_BEGIN)
        return;
    if (!state->cause.reason)
        take_request(state, record->header.tid);
    event.cause = state->cause;
    event.cause.generation = record->generation;
    if (event.cause.reason)
        event_emit(state->base.sink, &event);
}

static void consume(void *pointer, const struct record_header *header)
{
    struct details_state *state = pointer;
    const struct runtime_event_record *record = (const struct runtime_event_record *)header;

    if (header->kind == RECORD_GC) {
        note_step(state, (const struct gc_record *)header);
    } else if (header->kind == RECORD_OWN && record->role == PROBE_GC_REQUEST) {
        note_request(state, record);
    } else if (header->kind == RECORD_OWN) {
        struct event event = source_event(&state->base, EVENT_HEAP_SIZE, header);

        event.heap_bytes = record->subject;
        event_emit(state->base.sink, &event);
    }
}

const struct source_ops gc_details_source = {
    .modes = MODE_GC,
    .open = open_program,
    .finders = &finders,
    .state_bytes = sizeof(struct details_state),
    .consume = consume,
};
