/* ASP.NET Core's requests: how many, how long, and where their time goes. The pacer decides which
 * are seen, and the book gives them their weights. See docs/internals/requests.md. */
#include "flow/flow_source.h"
#include "request_pacer.h"
#include "request_poll.h"
#include "request_walk.h"
#include "root_search.h"
#include "trap_places.h"
#include "watchpoint.h"

#include <allocbpf/units.h>
#include <errno.h>
#include <inttypes.h>
#include <requests.skel.h>

#define LEAST_POLL_MS 8
#define MAX_POLL_MS 24
#define IDLE_POLL_MS 50
#define IDLE_NS NS_PER_S
#define TRIES_FOR_PATH 8
#define LEAST_LOST 100 /* some are, while a trap is being moved */
#define MOST_LOST_ONE_IN 20
#define NO_BREAKPOINT                                                                              \
    "a hardware breakpoint cannot be set (%s); a debugger or another recording may have them"

struct requests_state {
    struct source_state base;
    struct requests_bpf *program;
    struct request_target *shared;
    struct flow_reader *reader;
    bool is_over;
    unsigned tries_for_path;

    /* From when the process has a web host. */
    struct trap_places *places;
    struct request_pacer *pacer;
    struct request_book *book;
    struct request_poll poll;
    GPtrArray *intervals; /* that are closed, and whose records may still be in the ring */
    guint timer, wait_ms;
    uint64_t traps, trapped_ns;
    uint64_t begun, lost; /* of those that were seen, the latter with no end */
};

SOURCE_PROGRAM(requests_bpf)

static gboolean on_timer(void *pointer)
{
    struct requests_state *state = pointer;

    trap_places_find_caller(state->places);
    if (state->traps != state->shared->traps) {
        state->traps = state->shared->traps;
        state->trapped_ns = now_ns();
        flow_update_layout(&state->base);
    }
    request_poll_run(&state->poll, (state->wait_ms + 1) * NS_PER_MS);
    state->wait_ms = now_ns() - state->trapped_ns > IDLE_NS
                         ? IDLE_POLL_MS
                         : (guint)g_random_int_range(LEAST_POLL_MS, MAX_POLL_MS + 1);
    state->timer = g_timeout_add(state->wait_ms, on_timer, state);
    return G_SOURCE_REMOVE;
}

static void give_up(struct requests_state *state, const char *reason)
{
    source_warn(
        &state->base,
        "its requests are neither counted nor timed, since %s. Samples still have their routes.",
        reason);
}

/* Does nothing until the process has a web host whose code is known. */
static void start(struct requests_state *state)
{
    struct runtime *runtime = state->base.runtime;

    if (!state->reader || state->places || state->is_over)
        return;
    state->places = trap_places_new(runtime->managed, state->reader, state->shared);
    if (!state->places)
        return;
    if (!runtime->ops->find_heap_tables(runtime, &state->shared->heap)) {
        give_up(state, "its GC is not the default one, which has a heap of regions");
        return;
    }
    if (!watchpoints_work()) {
        give_up(state, "this machine has no hardware breakpoints");
        return;
    }
    state->pacer = request_pacer_start(&state->base, state->places);
    if (!state->pacer) {
        g_autofree char *reason = g_strdup_printf(NO_BREAKPOINT, g_strerror(errno));

        give_up(state, reason);
        return;
    }
    state->poll.last_ns = now_ns();
    on_timer(state);
}

/* With HTTP/2 a protocol serves one stream, and is soon dropped or moved. Its connection lasts. */
static uint64_t connection_of(const struct requests_state *state, uint64_t protocol)
{
    struct coreclr_objects *objects = flow_types_objects(state->reader->types);
    const struct flow_target *target = &state->reader->target;

    flow_reader_refresh(state->reader);
    if (!flow_type_of(target, flow_handle_of(target, protocol)).other)
        return protocol;
    return coreclr_value(objects, flow_field(target, protocol, target->http.protocol_connection),
                         "StreamLifetimeHandler", sizeof(uint64_t));
}

static uint64_t key_now(void *pointer, uint64_t connection)
{
    const struct requests_state *state = pointer;
    struct coreclr_objects *objects = flow_types_objects(state->reader->types);
    uint32_t stream =
        (uint32_t)coreclr_value(objects, connection, "_highestOpenedStreamId", sizeof(stream));

    flow_reader_refresh(state->reader);
    return stream ? request_key_in(&state->reader->target,
                                   coreclr_value(objects, connection, "_context", sizeof(uint64_t)),
                                   stream_ordinal(stream) + 1)
                  : request_key_of(&state->reader->target, connection);
}

static bool arm(void *pointer, GError **error)
{
    struct requests_state *state = pointer;

    state->program = state->base.source->program;
    state->shared = &state->program->bss->targets[state->base.target->index];
    *state->shared = (struct request_target){.tick_ns = kernel_tick_ns()};
    state->reader = flow_reader_of(&state->base);
    state->book = request_book_new(&(struct request_book_options){
        state->base.pid, state->base.catalog, state->base.sink, key_now, state});
    state->intervals = g_ptr_array_new_with_free_func(g_free);
    state->poll.state = &state->base;
    state->poll.table = &state->program->bss->in_flight;
    state->poll.allocation = &state->shared->allocation;
    state->poll.cores = busy_cores_of(state->base.target);
    state->poll.book = state->book;
    if (state->reader && !source_arm(&state->base, NULL, 1U << PROBE_HEAP, error))
        return false;
    start(state);
    return true;
}

/* A service's very first requests load the types that tell of them, and are slow enough to be
 * caught up with. Only a connection's first is sure to be the one that has begun then. */
static uint64_t catch_up_with(struct requests_state *state,
                              const struct request_begin_record *record)
{
    const struct flow_target *target = &state->reader->target;
    struct in_flight_table *table = &state->program->bss->in_flight;

    flow_reader_refresh(state->reader);
    flow_teach_type(&state->base, flow_handle_of(target, record->protocol));

    uint64_t key = request_key_of(target, record->protocol);
    uint64_t place = (uint32_t)key == 1 && state->timer
                         ? in_flight_swap(table, key, KEY_NONE, KEY_BEING_FILLED)
                         : MAX_IN_FLIGHT;

    if (place == MAX_IN_FLIGHT)
        return KEY_NONE;
    table->requests[place] =
        (struct in_flight){record->header.time_ns, target->index, record->header.tid,
                           record->protocol, .thread_pointer = record->thread_pointer};
    table->keys[place] = key;
    return key;
}

static void consume_begin(struct requests_state *state, const struct request_begin_record *record)
{
    uint64_t key = record->key ? record->key : catch_up_with(state, record);

    flow_update_layout(&state->base);
    trap_places_find_caller(state->places);
    state->begun += key != KEY_NONE;
    if (key)
        request_book_begin(state->book, key, record, connection_of(state, record->protocol));
    if (!state->shared->allocation.module && state->tries_for_path++ < TRIES_FOR_PATH)
        find_allocation_path(state->reader, state->base.runtime, record->thread_pointer,
                             &state->shared->allocation);
}

static void consume(void *pointer, const struct record_header *header)
{
    struct requests_state *state = pointer;
    const struct request_end_record *end = (const struct request_end_record *)header;

    if (!state->pacer)
        return;
    if (header->kind == RECORD_REQUEST_BEGIN) {
        consume_begin(state, (const struct request_begin_record *)header);
    } else if (header->kind == RECORD_REQUEST_END) {
        request_book_name(state->book, end->key, &end->request);
        request_book_end(state->book, end->key, header->time_ns,
                         end->has_only_run ? END_OF_RUN : END_SEEN);
    }
}

static void tick(void *state)
{
    start(state);
}

static void prepare_flush(void *pointer)
{
    struct requests_state *state = pointer;

    for (void *interval; state->pacer && (interval = request_pacer_take_interval(state->pacer));)
        g_ptr_array_add(state->intervals, interval);
}

static void flush(void *pointer, bool is_last)
{
    struct requests_state *state = pointer;

    for (struct found_end *end; state->pacer && (end = request_pacer_take_end(state->pacer));
         g_free(end)) {
        state->lost += !end->time_ns;
        request_book_name(state->book, end->key, &end->text);
        request_book_end(state->book, end->key, end->time_ns,
                         end->is_unfinished ? END_OF_RECORDING : END_SEEN);
    }
    for (guint i = 0; i < state->intervals->len; i++)
        request_book_close(state->book, state->intervals->pdata[i]);
    g_ptr_array_set_size(state->intervals, 0);
    request_book_flush(state->book, now_ns(), is_last);
    if (is_last && state->lost > LEAST_LOST + state->begun / MOST_LOST_ONE_IN)
        source_warn(
            &state->base,
            "the ends of %" PRIu64 " of %" PRIu64
            " requests were missed, so quick ones are too few. Please report this as a bug.",
            state->lost, state->begun);
    if (is_last && state->pacer && request_pacer_error(state->pacer))
        source_warn(&state->base, "some of its requests were missed, since " NO_BREAKPOINT ".",
                    g_strerror(request_pacer_error(state->pacer)));
}

static void disarm(void *pointer)
{
    struct requests_state *state = pointer;

    state->is_over = true;
    g_clear_handle_id(&state->timer, g_source_remove);
    if (state->pacer)
        request_pacer_stop(state->pacer);
}

static void release(void *pointer)
{
    struct requests_state *state = pointer;

    g_clear_handle_id(&state->timer, g_source_remove);
    request_pacer_free(state->pacer);
    trap_places_free(state->places);
    request_book_free(state->book);
    g_ptr_array_unref(state->intervals);
}

const struct source_ops requests_source = {
    .modes = MODE_REQUESTS,
    .allows_delay = true,
    .open = open_program,
    .state_bytes = sizeof(struct requests_state),
    .arm = arm,
    .consume = consume,
    .tick = tick,
    .prepare_flush = prepare_flush,
    .flush = flush,
    .disarm = disarm,
    .release = release,
};
