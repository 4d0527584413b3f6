#include "route_facts.h"

void route_facts_add(const struct requests *requests, struct site_key key,
                     const struct event *event)
{
    double count = event->request.count, ns = (double)event->request.ns;

    facts_put(requests->latency_facts, key, event->time_ns,
              &(struct fact){{[FACT_COUNT] = count,
                              [FACT_SAMPLES] = 1,
                              [FACT_NS] = count * ns,
                              [FACT_LONGEST] = ns}});
    key.detail = guess_group_at(event->time_ns);
    if (event->request.is_guessed)
        facts_put(
            requests->guess_facts, key, event->time_ns,
            &(struct fact){
                {[FACT_COUNT] = count, [FACT_SAMPLES] = 1, [FACT_VARIANCE] = count * (count - 1)}});
}

static void place_request(struct breakdown *breakdown, struct site_key key)
{
    static const struct placing routes = {"requests",
                                          {{"count", FACT_COUNT},
                                           {"seen", FACT_SAMPLES},
                                           {"total_ns", FACT_NS},
                                           {"max_ns", FACT_LONGEST}}};

    breakdown_keep(breakdown, NULL, 0);
    breakdown_place_name(breakdown, &routes, route_name(breakdown->report->recording, key));
}

static void mark_with_detail(struct breakdown *breakdown, struct site_key key)
{
    breakdown_keep(breakdown, NULL, key.detail);
}

/* Bytes that were only counted may be any route's. */
static void place_allocation(struct breakdown *breakdown, struct site_key key)
{
    static const struct placing routes = {
        "requests", {{"alloc_bytes", FACT_BYTES}, {"alloc_count", FACT_COUNT}}};
    const struct recording *recording = breakdown->report->recording;
    bool is_unknown = breakdown->current->values & FACT_BIT(FACT_ESTIMATED_BYTES) &&
                      !site_key_route(recording, key) &&
                      unknown_parts_of(recording->names, key) & UNKNOWN_STACK;

    breakdown_place_name(breakdown, &routes,
                         is_unknown ? NAME_UNKNOWN : route_name(recording, key));
}

static void place_sample(struct breakdown *breakdown, struct site_key key)
{
    static const struct placing routes = {"requests", {{"cpu_samples", FACT_COUNT}}};

    breakdown_place_name(breakdown, &routes, route_name(breakdown->report->recording, key));
}

void route_facts_break_down(const struct requests *requests, struct report *report)
{
    enum {
        BY_REQUEST = BY_WORK & ~BY_THREAD
    };
    static const struct breakdown_type latencies = {"requests", BY_REQUEST, place_request};
    static const struct breakdown_type guesses = {"guesses", BY_REQUEST, mark_with_detail};
    static const struct breakdown_type times = {"request-time", BY_REQUEST, mark_with_detail};

    report_break_down(report, &latencies, requests->latency_facts, NULL);
    report_break_down(report, &guesses, requests->guess_facts, NULL);
    report_break_down(report, &times, requests->time_facts, NULL);
    report_extend_breakdown(report, "allocations", place_allocation);
    report_extend_breakdown(report, "cpu", place_sample);
}
