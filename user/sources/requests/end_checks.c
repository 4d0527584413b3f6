#include "end_checks.h"

#include "flow/flow_source.h"
#include "request_walk.h"

#include <allocbpf/units.h>
#include <bpf/bpf.h>

#define CHECKS_PER_AGE 8 /* so an end is known to within a sixteenth of the request's length */
#define SELDOM_REST_NS (50 * NS_PER_MS)
#define GC_WAIT_NS NS_PER_MS
#define STATUS_APP_STARTED 3 /* Kestrel's RequestProcessingStatus */

struct checked {
    uint64_t key, alive_ns;
    struct request_text text;
};

struct end_checks {
    const struct uprobes *uprobes;
    uint32_t pid, target;
    struct in_flight_table *table;
    GAsyncQueue *ends;
    struct flow_reader reader;
    struct checked *checked[MAX_IN_FLIGHT]; /* by place; NULL if none has been seen alive there */
};

struct end_checks *end_checks_new(const struct source_state *state, struct in_flight_table *table,
                                  GAsyncQueue *ends)
{
    struct end_checks *checks = g_new0(struct end_checks, 1);

    checks->uprobes = state->context->uprobes;
    checks->pid = state->pid;
    checks->target = state->target->index;
    checks->table = table;
    checks->ends = ends;
    checks->reader = *flow_reader_of(state);
    checks->reader.types = NULL;
    return checks;
}

void end_checks_free(struct end_checks *checks)
{
    for (size_t place = 0; place < MAX_IN_FLIGHT; place++)
        g_free(checks->checked[place]);
    g_free(checks);
}

/* Its HttpContext is also out of use just as it begins. */
static bool has_ended(const struct flow_target *target, uint64_t key, uint64_t protocol)
{
    const struct http_layout *http = &target->http;

    if (request_key_of(target, protocol) != key)
        return true;
    return http->http_context_protocol &&
           !protocol_in_use(target, flow_host_context(target, protocol)) &&
           ((uint32_t)flow_field(target, protocol, http->protocol_status) != STATUS_APP_STARTED ||
            (uint8_t)flow_field(target, protocol, http->protocol_aborted));
}

static struct checked *checked_at(const struct end_checks *checks, size_t place, uint64_t key)
{
    return checks->checked[place] && checks->checked[place]->key == key ? checks->checked[place]
                                                                        : NULL;
}

static void take_out(struct end_checks *checks, size_t place, uint64_t key, bool is_unfinished)
{
    const struct checked *checked = checked_at(checks, place, key);
    struct found_end end = {key, .is_unfinished = is_unfinished};

    if (in_flight_swap(checks->table, key, key, KEY_NONE) == MAX_IN_FLIGHT)
        return;
    if (checked) {
        end.time_ns = is_unfinished ? checked->alive_ns : (checked->alive_ns + now_ns()) / 2;
        end.text = checked->text;
    }
    g_async_queue_push(checks->ends, g_memdup2(&end, sizeof(end)));
}

/* Returns false if a GC came in between. */
static bool check(struct end_checks *checks, size_t place, uint64_t key, uint64_t pauses)
{
    const struct flow_target *target = &checks->reader.target;
    uint64_t protocol = checks->table->requests[place].protocol;
    const struct checked *last = checked_at(checks, place, key);
    struct checked now = {key, now_ns()};

    flow_reader_refresh(&checks->reader);
    if (last && last->text.is_routed)
        now.text = last->text;
    else
        flow_read_request(target, protocol, &now.text);
    if (!last || !last->text.is_routed)
        flow_reader_refresh(
            &checks->reader); /* the text is its own only if it goes on after that */

    bool is_over = has_ended(target, key, protocol);

    if ((is_over || !last || !last->text.is_routed) &&
        uprobes_collector(checks->uprobes, checks->target).pauses != pauses)
        return false;
    if (is_over) {
        take_out(checks, place, key, false);
    } else {
        g_free(checks->checked[place]);
        checks->checked[place] = g_memdup2(&now, sizeof(now));
    }
    return true;
}

static uint64_t key_at(const struct end_checks *checks, size_t place)
{
    uint64_t key = checks->table->keys[place];

    return key > KEY_BEING_FILLED && checks->table->requests[place].target == checks->target
               ? key
               : KEY_NONE;
}

struct end_check_outcome end_checks_run(struct end_checks *checks, enum end_check_pace pace)
{
    struct end_check_outcome outcome = {0, UINT64_MAX};
    struct collector_state collector = uprobes_collector(checks->uprobes, checks->target);
    uint64_t time_ns = now_ns();

    bpf_map_lookup_elem(uprobes_map_fd(checks->uprobes, MAP_FLOW_TARGETS), &checks->pid,
                        &checks->reader.target);
    for (size_t place = 0; place < MAX_IN_FLIGHT; place++) {
        uint64_t key = key_at(checks, place);

        if (!key)
            continue;

        const struct checked *checked = checked_at(checks, place, key);
        uint64_t begin_ns = checks->table->requests[place].begin_ns;
        uint64_t alive_ns = checked ? checked->alive_ns : begin_ns;
        uint64_t age_ns = time_ns - MIN(begin_ns, time_ns);
        uint64_t period_ns = pace == CHECK_SELDOM ? MAX(age_ns / 2, SELDOM_REST_NS)
                                                  : MAX(age_ns / CHECKS_PER_AGE, LEAST_REST_NS);

        /* One that is nearly due saves a waking. */
        if (pace == CHECK_ALL || time_ns >= alive_ns + period_ns / 2) {
            collector.is_paused =
                collector.is_paused || !check(checks, place, key, collector.pauses);
            alive_ns = time_ns;
        }
        if (key_at(checks, place) != key)
            continue;
        outcome.youngest_ns = MAX(outcome.youngest_ns, begin_ns);
        outcome.next_ns =
            MIN(outcome.next_ns, collector.is_paused ? time_ns + GC_WAIT_NS : alive_ns + period_ns);
    }
    outcome.is_whole = !collector.is_paused;
    return outcome;
}

void end_checks_finish(struct end_checks *checks)
{
    end_checks_run(checks, CHECK_ALL);
    for (size_t place = 0; place < MAX_IN_FLIGHT; place++) {
        uint64_t key = key_at(checks, place);

        if (key)
            take_out(checks, place, key, true);
    }
}
