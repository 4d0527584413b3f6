/* Who asked for each collection and why, and the heap's size after it. */
#include "notices.h"

struct request {
    uint64_t time_ns;
    struct event_gc_cause cause;
};

struct details_watch {
    struct notice_watch notices;
    struct event_gc_cause cause; /* of this pause; it has no reason until a collection begins */
    uint64_t resumed_ns;         /* when the last pause ended */
};

static bool is_wanted(const struct record_config *config)
{
    return config->modes & MODE_GC;
}

static void *arm(const struct source_context *context, void *program, struct target *target,
                 GError **error)
{
    return notices_arm(context, program, target, 1U << PROBE_GC_REQUEST | 1U << PROBE_HEAP_SIZE,
                       sizeof(struct details_watch), error);
}

static void note_request(struct details_watch *watch, const struct notice_record *notice)
{
    const struct runtime *runtime = watch->notices.target->runtime;
    struct request *request = notices_thread(&watch->notices, notice->header.tid, sizeof(*request));

    *request = (struct request){notice->header.time_ns};
    request->cause.stack = stacks_of_notice(watch->notices.stacks, notice);
    /* The event may wait for longer than the runtime lives. */
    request->cause.reason = g_intern_string(runtime->ops->reason_of(runtime, notice->subject));
}

/* The first to ask since the last pause gets its way. Failing that, it is the last of those who
 * have had to wait. */
static bool comes_first(const struct details_watch *watch, uint64_t time_ns, uint64_t other_ns)
{
    if (time_ns >= watch->resumed_ns && other_ns >= watch->resumed_ns)
        return time_ns < other_ns;
    return time_ns > other_ns;
}

/* A server's own threads collect. Elsewhere it is the thread that asked. */
static void take_request(struct details_watch *watch, uint32_t collecting_tid)
{
    GHashTable *requests = watch->notices.threads;
    void *tid = GUINT_TO_POINTER(collecting_tid), *other_tid;
    struct request *request = g_hash_table_lookup(requests, tid), *other;
    bool is_own = request != NULL;
    GHashTableIter iterator;

    g_hash_table_iter_init(&iterator, requests);
    while (!is_own && g_hash_table_iter_next(&iterator, &other_tid, (void **)&other)) {
        if (!request || comes_first(watch, other->time_ns, request->time_ns)) {
            request = other;
            tid = other_tid;
        }
    }
    if (request)
        watch->cause = request->cause;
    g_hash_table_remove(requests, tid);
}

/* One request can lead to two collections in a pause. */
static void note_step(struct details_watch *watch, const struct gc_record *record)
{
    struct event event = notices_event(&watch->notices, EVENT_GC_CAUSE, &record->header);

    if (record->step == GC_PAUSE_END) {
        watch->resumed_ns = record->header.time_ns;
        watch->cause.reason = NULL;
    }
    if (record->step != GC_COLLECTION_BEGIN)
        return;
    if (!watch->cause.reason)
        take_request(watch, record->header.tid);
    event.cause = watch->cause;
    event.cause.generation = record->generation;
    if (event.cause.reason)
        event_emit(watch->notices.context->sink, &event);
}

static void consume(void *pointer, const struct record_header *record)
{
    struct details_watch *watch = pointer;
    const struct notice_record *request = notice_in(record, PROBE_GC_REQUEST);
    const struct notice_record *size = notice_in(record, PROBE_HEAP_SIZE);

    if (request) {
        note_request(watch, request);
    } else if (size) {
        struct event event = notices_event(&watch->notices, EVENT_HEAP_SIZE, record);

        event.heap_bytes = size->subject;
        event_emit(watch->notices.context->sink, &event);
    } else if (record->kind == RECORD_GC) {
        note_step(watch, (const struct gc_record *)record);
    }
}

const struct source_ops gc_details_source = {
    .is_wanted = is_wanted,
    .open = notices_open,
    .close = notices_close,
    .arm = arm,
    .consume = consume,
    .flush = notices_flush,
    .disarm = notices_disarm,
    .release = notices_release,
};
