#include "life_facts.h"

enum account {
    ACCOUNT_ALLOCATED,
    ACCOUNT_FREED,
    ACCOUNT_UNJUDGED,
};

struct life_facts life_facts_new(const struct recording *recording)
{
    return (struct life_facts){facts_new(recording), facts_new(recording), facts_new(recording)};
}

/* With a stack only if a filter asks about it. */
static void add_by_type(struct facts *facts, const struct recording *recording,
                        const struct event *event, uint64_t detail, const struct fact *fact)
{
    struct site_key key = fact_key_of(recording, event, detail);

    key.stack = filter_least_key(recording->rules, key).stack;
    facts_put(facts, key, event->time_ns, fact);
}

void life_facts_add(const struct life_facts *facts, const struct recording *recording,
                    const struct event *event)
{
    const struct event_outcome *outcome = &event->outcome;
    struct fact fact =
        fact_of(amount_of(event->kind == EVENT_ALLOC ? &event->alloc : &outcome->objects));

    if (event->kind == EVENT_ALLOC) {
        add_by_type(facts->accounts, recording, event, ACCOUNT_ALLOCATED, &fact);
        return;
    }

    bool lives = outcome->outcome == OUTCOME_SURVIVED || outcome->outcome == OUTCOME_CARRIED;
    struct fact change = fact;

    for (int value = 0; value < MEASURE_KINDS && !lives; value++)
        change.values[value] *= -1;
    if (lives || outcome->was_live)
        facts_put(facts->live, fact_key_of(recording, event, 0), event->time_ns, &change);
    if (outcome->outcome == OUTCOME_UNCHECKED)
        add_by_type(facts->accounts, recording, event, ACCOUNT_UNJUDGED, &fact);
    if (outcome->outcome != OUTCOME_FREED)
        return;
    add_by_type(facts->accounts, recording, event, ACCOUNT_FREED, &fact);
    fact.values[FACT_NS] = (double)outcome->age_ns * fact.values[FACT_COUNT];
    if (recording_keeps_time(recording, event->time_ns))
        add_by_type(facts->freed, recording, event, age_class_of(outcome->age_ns), &fact);
}

/* The context tells which sites' allocations were counted one by one. */
static void place_live(struct breakdown *breakdown, struct site_key key)
{
    static const struct placing types = {"lifetime",
                                         {{"live_bytes", FACT_BYTES}, {"live_count", FACT_COUNT}}};
    static const struct placing sites = {"live", {{"bytes", FACT_BYTES}, {"count", FACT_COUNT}}};

    key.labels = 0;

    const struct site *allocated = g_hash_table_lookup(breakdown->context, &key);
    bool is_estimate = breakdown->report->is_sampled && (!allocated || allocated->doubt);

    breakdown_place_name(breakdown, &types, breakdown_keep(breakdown, NULL, is_estimate)->type);
    breakdown_place_site(breakdown, &sites);
}

static void place_freed(struct breakdown *breakdown, struct site_key key)
{
    static const struct placing types = {
        "lifetime",
        {{"freed_bytes", FACT_BYTES}, {"freed_count", FACT_COUNT}, {"ages_ns", FACT_NS}}};
    static const struct placing ages[AGE_CLASSES] = {
        {"ages", {{"under_1ms", FACT_COUNT}}},   {"ages", {{"under_10ms", FACT_COUNT}}},
        {"ages", {{"under_100ms", FACT_COUNT}}}, {"ages", {{"under_1s", FACT_COUNT}}},
        {"ages", {{"under_10s", FACT_COUNT}}},   {"ages", {{"under_100s", FACT_COUNT}}},
        {"ages", {{"under_1000s", FACT_COUNT}}}, {"ages", {{"older", FACT_COUNT}}}};
    const char *type = breakdown_keep(breakdown, NULL, 0)->type;

    breakdown_place_name(breakdown, &types, type);
    breakdown_place_name(breakdown, &ages[key.detail], type);
}

static void place_account(struct breakdown *breakdown, struct site_key key)
{
    static const struct placing accounts[] = {
        [ACCOUNT_ALLOCATED] = {"lifetime",
                               {{"allocated_bytes", FACT_BYTES}, {"allocated_count", FACT_COUNT}}},
        [ACCOUNT_FREED] = {"lifetime", {{"gone_bytes", FACT_BYTES}, {"gone_count", FACT_COUNT}}},
        [ACCOUNT_UNJUDGED] = {"lifetime",
                              {{"unjudged_bytes", FACT_BYTES}, {"unjudged_count", FACT_COUNT}}}};

    breakdown_place_name(breakdown, &accounts[key.detail],
                         breakdown_keep(breakdown, NULL, 0)->type);
}

void life_facts_break_down(const struct life_facts *facts, const struct sites *allocated,
                           struct report *report)
{
    static const struct breakdown_type live = {"live",   BY_WORK,    place_live,
                                               {"live"}, RULE_LEVEL, ERROR_SAMPLES};
    static const struct breakdown_type freed = {"freed", BY_WORK, place_freed};
    static const struct breakdown_type accounts = {"accounts", BY_WORK, place_account,
                                                   .rule = RULE_LEVEL};

    report_break_down(report, &live, facts->live, allocated->set);
    report_break_down(report, &freed, facts->freed, NULL);
    report_break_down(report, &accounts, facts->accounts, NULL);
}
