#include "span_facts.h"

#include "span_rows.h"

struct span_facts span_facts_new(const struct recording *recording)
{
    return (struct span_facts){facts_new(recording), facts_new(recording), facts_new(recording)};
}

void span_facts_add(const struct span_facts *facts, const struct recording *recording,
                    const struct event *event)
{
    const struct event_span *span = &event->span;

    if (span->state == SPAN_CORE) {
        facts_spread(facts->cores, (struct site_key){.detail = span->cpu}, event->time_ns, span->ns,
                     fact_of((struct amount){.ns = span->ns, .cpu_ns = span->busy_ns}));
        return;
    }

    uint64_t core = span->state == SPAN_RUNNING ? span->cpu : 0;
    struct site_key key = fact_key_of(recording, event, core * SPAN_THREAD_STATES + span->state);

    facts_spread(facts->threads, key, event->time_ns, span->ns,
                 fact_of((struct amount){.count = !span->is_continued, .ns = span->ns}));
    if (span->waker)
        facts_spread(facts->wakers, (struct site_key){key.pid, key.labels, .detail = span->waker},
                     event->time_ns, span->ns, fact_of((struct amount){.count = 1}));
}

static void place_state(struct breakdown *breakdown, struct site_key key)
{
    static const struct placing threads[SPAN_THREAD_STATES] = {
        [SPAN_RUNNING] = {"timeline", {{"running_ns", FACT_NS}, {"switches", FACT_COUNT}}},
        [SPAN_RUNNABLE] = {"timeline", {{"runnable_ns", FACT_NS}}},
        [SPAN_LOCK] = {"timeline", {{"lock_ns", FACT_NS}, {"blocked_ns", FACT_NS}}},
        [SPAN_IO] = {"timeline", {{"io_ns", FACT_NS}, {"blocked_ns", FACT_NS}}},
        [SPAN_SLEEP] = {"timeline", {{"sleep_ns", FACT_NS}, {"blocked_ns", FACT_NS}}},
        [SPAN_COLLECTION] = {"timeline", {{"collection_ns", FACT_NS}, {"blocked_ns", FACT_NS}}},
        [SPAN_WAIT] = {"timeline", {{"wait_ns", FACT_NS}, {"blocked_ns", FACT_NS}}}};
    static const struct placing cores = {"cores", {{"target_ns", FACT_NS}}};
    struct life_row thread = {key.pid, site_key_tid(breakdown->report->recording, key)};
    struct core_row core = {(uint32_t)(key.detail / SPAN_THREAD_STATES)};

    breakdown_keep(breakdown, NULL, 0);
    breakdown_place(breakdown, &threads[key.detail % SPAN_THREAD_STATES], thread);
    if (key.detail % SPAN_THREAD_STATES == SPAN_RUNNING)
        breakdown_place(breakdown, &cores, core);
}

static void place_wait(struct breakdown *breakdown, struct site_key key)
{
    static const struct placing waits = {"blocked",
                                         {{"blocked_ns", FACT_NS}, {"count", FACT_COUNT}}};

    if (key.detail % SPAN_THREAD_STATES < SPAN_LOCK)
        return;
    breakdown_keep(breakdown, span_state_names[key.detail], 0);
    breakdown_place_site(breakdown, &waits);
}

static void place_core(struct breakdown *breakdown, struct site_key key)
{
    static const struct placing cores = {"cores",
                                         {{"watched_ns", FACT_NS}, {"busy_ns", FACT_CPU_NS}}};
    struct core_row core = {(uint32_t)key.detail};

    breakdown_keep(breakdown, NULL, 0);
    breakdown_place(breakdown, &cores, core);
}

static void place_waker(struct breakdown *breakdown, struct site_key key)
{
    static const struct placing wakers = {"wakers", {{"count", FACT_COUNT}}};
    struct waker_row row = {key.pid, site_key_tid(breakdown->report->recording, key),
                            (uint32_t)key.detail};

    breakdown_keep(breakdown, NULL, 0);
    breakdown_place(breakdown, &wakers, row);
}

void span_facts_break_down(const struct span_facts *facts, struct report *report)
{
    static const struct breakdown_type states = {"states", BY_WORK & ~BY_ROUTE, place_state};
    static const struct breakdown_type waits = {"spans", BY_WORK, place_wait};
    static const struct breakdown_type cores = {"cores", BY_TIME, place_core};
    static const struct breakdown_type wakers = {"wakers", BY_WORK & ~BY_ROUTE, place_waker};

    report_break_down(report, &states, facts->threads, NULL);
    report_break_down(report, &waits, facts->threads, NULL);
    report_break_down(report, &cores, facts->cores, NULL);
    report_break_down(report, &wakers, facts->wakers, NULL);
}
