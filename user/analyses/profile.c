#include "profile.h"

#include "overview.h"
#include "registry.h"

struct running {
    const struct analysis *analysis;
    void *state;
};

static void *new_state(const struct analysis *analysis, struct recording *recording)
{
    if (!analysis->size) {
        struct site_sums sums = {sites_new(recording), facts_new(recording)};

        return ARENA_COPY(recording->arena, sums);
    }

    struct recording **state = arena_own(recording->arena, g_malloc0(analysis->size), g_free);

    *state = recording;
    if (analysis->init)
        analysis->init(state);
    return state;
}

static void route(struct profile *profile)
{
    for (int kind = 0; kind < EVENT_KIND_COUNT; kind++)
        g_array_set_size(profile->takers[kind], 0);
    FOR_EACH_ROW (const struct running, running, profile->running) {
        const struct analysis *analysis = running->analysis;
        uint64_t kinds =
            analysis->kinds & ~(analysis->skips ? analysis->skips(&profile->recording) : 0);

        for (; kinds; kinds &= kinds - 1)
            g_array_append_vals(profile->takers[__builtin_ctzll(kinds)], running, 1);
    }
}

struct profile *profile_new(const struct rules *rules)
{
    static const struct rules no_rules;
    struct profile *profile = g_new0(struct profile, 1);

    recording_init(&profile->recording, rules ? rules : &no_rules);
    fact_store_init(&profile->recording);
    profile->loaded = loaded_new(&profile->recording);
    profile->running = ARENA_ROWS(profile->recording.arena, running);
    for (int kind = 0; kind < EVENT_KIND_COUNT; kind++)
        profile->takers[kind] = ARENA_ROWS(profile->recording.arena, running);
    for (const struct analysis *const *analysis = analyses; *analysis; analysis++) {
        struct running running = {*analysis, new_state(*analysis, &profile->recording)};

        g_array_append_val(profile->running, running);
    }
    route(profile);
    return profile;
}

void profile_free(struct profile *profile)
{
    if (profile)
        arena_free(profile->recording.arena);
    g_free(profile);
}

void profile_follow_activity(struct profile *profile)
{
    profile->recording.follows_activity = true;
    route(profile);
}

void profile_shed(struct profile *profile)
{
    FOR_EACH_ROW (const struct running, running, profile->running)
        if (running->analysis->shed && running->analysis->shed(running->state))
            recording_warn(&profile->recording,
                           "only the latest GCs are listed one by one, and give the percentiles "
                           "and causes. A report on the log has them all.");
}

static void consume(void *consumer, const struct event *original)
{
    struct profile *profile = consumer;
    struct event placed;
    const struct event *event = recording_consume(&profile->recording, original, &placed);
    const GArray *takers = profile->takers[event->kind];

    if (event->kind == EVENT_LOADED)
        loaded_add(profile->loaded, event);
    else if (event->kind == EVENT_SETTINGS)
        route(profile);
    if (profile->recording.keeps_facts)
        fact_store_consume(&profile->recording, event);
    FOR_EACH_ROW (const struct running, running, takers)
        running->analysis->consume(running->state, event);
}

struct event_sink profile_sink(struct profile *profile)
{
    return (struct event_sink){consume, profile};
}

static bool is_on(const struct profile *profile, const struct analysis *analysis)
{
    mode_set modes = profile->recording.settings.modes;

    return !analysis->modes || modes & analysis->modes || modes_have(modes, analysis->trait);
}

void profile_watch(const struct profile *profile, struct live_summary *live)
{
    if (!live_summary_begin(live))
        return;
    FOR_EACH_ROW (const struct running, running, profile->running)
        if (running->analysis->watch && is_on(profile, running->analysis))
            running->analysis->watch(running->state, live);
}

struct report *report_new(struct profile *profile, enum spelling spelling)
{
    struct report *report =
        report_empty(&profile->recording, recording_names(&profile->recording, spelling));

    overview_begin(report);
    FOR_EACH_ROW (const struct running, running, profile->running) {
        guint first = report->tables->len;

        if (is_on(profile, running->analysis))
            running->analysis->tabulate(running->state, report);
        report_set_view(report, first, running->analysis->view);
    }
    report->metric = report->metric ? report->metric : analyses[0]->metrics;
    report->table = report->tables->len ? g_array_index(report->tables, struct table, 0).type
                                        : analyses[0]->tables[0];
    overview_end(report, profile->loaded);
    return report;
}

void profile_break_down(const struct profile *profile, struct report *report)
{
    fact_store_end(&profile->recording);
    FOR_EACH_ROW (const struct running, running, profile->running)
        if (running->analysis->break_down && is_on(profile, running->analysis))
            running->analysis->break_down(running->state, report);
}
