#include "request_poll.h"

#include "await_walk.h"
#include "blocked/blocked_source.h"
#include "flow/flow_source.h"
#include "request_walk.h"
#include "root_search.h"

#include <allocbpf/units.h>

#define MAX_SAMPLE_NS (200 * NS_PER_MS)
#define LEAST_SURE_AGE_NS 10e6
#define MAX_SURE_AGE_NS 10e9
#define FIRST_SURE_AGE_NS 1e9
#define ADAPTING 0.1
#define MAX_WALKS 256 /* in one poll */

struct request_sample {
    uint64_t key, ns;
    struct request_place place;
    struct request_text text;
};

static enum request_part part_of_state(enum span_state state)
{
    return state == SPAN_LOCK ? PART_LOCK : state == SPAN_COLLECTION ? PART_GC : PART_BLOCKED;
}

/* `tid` may be 0. */
static struct request_place place_on_thread(const struct request_poll *poll, uint64_t protocol,
                                            uint32_t tid)
{
    const GArray *threads = blocked_threads_now(poll->state);

    for (guint i = 0; i < threads->len; i++) {
        const struct blocked_thread *thread = &g_array_index(threads, struct blocked_thread, i);

        if (thread->flow.request == protocol || thread->tid == tid)
            return (struct request_place){part_of_state(thread->state), thread->stack};
    }
    return (struct request_place){PART_RUNNING};
}

static struct request_place place_of(struct request_poll *poll, struct flow_reader *reader,
                                     size_t at, uint64_t key)
{
    const struct flow_target *target = &reader->target;
    volatile struct in_flight *shared = &poll->table->requests[at];
    struct in_flight request = *shared;

    /* First, since what is left of a stack's frames can look as if they were still there. */
    if (!request.root)
        shared->root = request.root = search_for_root(reader, poll->allocation, &request, true);
    if (!request.root && flow_is_root_on_stack(target, request.stack_slot) &&
        flow_word_at(target, request.stack_slot) == request.protocol &&
        !flow_word_at(target, request.stack_slot + (uint64_t)target->http.machine_box)) {
        shared->allocated_at = next_free_byte(target, poll->allocation, request.thread_pointer);
        return place_on_thread(poll, request.protocol, request.tid);
    }
    if (!is_request_root(target, request.root, request.protocol)) {
        request.root = poll->searched[at] == key
                           ? 0
                           : search_for_root(reader, poll->allocation, &request, false);
        poll->searched[at] = request.root || request.begin_ns > poll->last_ns ? KEY_NONE : key;
        shared->root = request.root;
    }

    if (request.root && !target->http.root_protocol)
        flow_teach_type(poll->state, flow_handle_of(target, request.root));

    struct request_place place = await_walk(reader, poll->state->catalog, request.root);

    if (request.root && place.part != PART_RUNNING)
        return place;
    place = place_on_thread(poll, request.protocol, 0);

    return request.root || place.part != PART_RUNNING ? place
                                                      : (struct request_place){PART_UNKNOWN};
}

/* Returns false if it has ended. */
static bool take_sample(struct request_poll *poll, size_t at, struct request_sample *sample)
{
    struct flow_reader *reader = flow_reader_of(poll->state);
    uint64_t protocol = poll->table->requests[at].protocol;

    flow_reader_refresh(reader);
    if (request_key_of(&reader->target, protocol) != sample->key)
        return false;
    flow_read_request(&reader->target, protocol, &sample->text);
    sample->place = place_of(poll, reader, at, sample->key);
    return poll->table->keys[at] == sample->key;
}

static void adapt(struct request_poll *poll, uint64_t cost_ns, uint64_t elapsed_ns)
{
    double share = SHARE_FOR_REQUEST_POLLS * poll->state->context->config->overhead_percent / 100;
    double allowed_ns =
        busy_cores_own_share(&poll->cores, share, poll->last_ns) * (double)elapsed_ns;

    poll->sure_age_ns *= 1 + ADAPTING * MAX(1 - (double)cost_ns / allowed_ns, -5);
    poll->sure_age_ns = CLAMP(poll->sure_age_ns, LEAST_SURE_AGE_NS, MAX_SURE_AGE_NS);
}

void request_poll_run(struct request_poll *poll, uint64_t planned_ns)
{
    const struct uprobes *uprobes = poll->state->context->uprobes;
    uint32_t target = poll->state->target->index;
    uint64_t time_ns = now_ns(), start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    uint64_t elapsed_ns = CLAMP(time_ns - poll->last_ns, 1, MAX_SAMPLE_NS);
    struct collector_state collector = uprobes_collector(uprobes, target);
    g_autoptr(GArray) samples = g_array_new(false, false, sizeof(struct request_sample));
    size_t first = (size_t)g_random_int_range(0, MAX_IN_FLIGHT);

    poll->sure_age_ns = poll->sure_age_ns ? poll->sure_age_ns : FIRST_SURE_AGE_NS;
    for (size_t i = 0; i < MAX_IN_FLIGHT && samples->len < MAX_WALKS; i++) {
        size_t at = (first + i) % MAX_IN_FLIGHT;
        uint64_t key = poll->table->keys[at];

        if (key <= KEY_BEING_FILLED || poll->table->requests[at].target != target ||
            poll->table->requests[at].begin_ns > time_ns)
            continue;

        /* A late poll has often been held up by the very request that it finds just begun. */
        uint64_t age_ns = time_ns - poll->table->requests[at].begin_ns + 1;
        uint64_t ns = MIN(elapsed_ns, MAX(age_ns, planned_ns));
        double chance = MIN(poll->sure_age_ns / (double)age_ns, 1);
        struct request_sample sample = {key, (uint64_t)((double)ns / chance), {PART_GC}};

        if (g_random_double() < chance && (collector.is_paused || take_sample(poll, at, &sample)))
            g_array_append_val(samples, sample);
    }

    bool has_moved = samples->len && uprobes_collector(uprobes, target).pauses != collector.pauses;

    for (guint i = 0; i < samples->len; i++) {
        const struct request_sample *sample = &g_array_index(samples, struct request_sample, i);

        if (!has_moved)
            request_book_name(poll->book, sample->key, &sample->text);
        request_book_add_time(poll->book, sample->key,
                              has_moved ? (struct request_place){PART_GC} : sample->place,
                              sample->ns);
    }
    poll->last_ns = time_ns;
    adapt(poll, clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns, elapsed_ns);
}
