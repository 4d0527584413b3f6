#include "profile.h"

#include "saturate.h"

struct profile *profile_new(const struct rules *rules)
{
    static const struct rules no_rules;
    struct profile *profile = g_new0(struct profile, 1);

    rules = rules ? rules : &no_rules;
    profile->names = name_table_new();
    recording_init(&profile->recording, rules, profile->names);
    profile->tally = tally_new(&profile->recording);
    profile->loaded = loaded_new(&profile->recording);
    profile->allocations = sites_new();
    profile->cpu = sites_new();
    profile->large = sites_new();
    profile->throws = sites_new();
    profile->jit = sites_new();
    profile->threads = threads_new(profile->names, rules_have_filter(rules, FILTER_METHOD));
    profile->collections = collections_new(profile->names);
    profile->lifetimes = lifetimes_new(&profile->recording);
    profile->snapshots = snapshots_new(&profile->recording);
    profile->contention = contention_new(&profile->recording);
    profile->timeline = timeline_new(&profile->recording);
    profile->calls = calls_new(&profile->recording);
    return profile;
}

void profile_free(struct profile *profile)
{
    if (!profile)
        return;
    activity_free(profile->activity);
    collections_free(profile->collections);
    sites_free(profile->allocations);
    sites_free(profile->cpu);
    sites_free(profile->large);
    sites_free(profile->throws);
    sites_free(profile->jit);
    snapshots_free(profile->snapshots);
    calls_free(profile->calls);
    lanes_free(profile->lanes);
    timeline_free(profile->timeline);
    contention_free(profile->contention);
    lifetimes_free(profile->lifetimes);
    loaded_free(profile->loaded);
    tally_free(profile->tally);
    threads_free(profile->threads);
    recording_clear(&profile->recording);
    name_table_free(profile->names);
    g_free(profile);
}

void profile_follow_activity(struct profile *profile)
{
    if (profile->activity)
        return;
    profile->activity = activity_new(&profile->recording);
    profile->lanes = lanes_new();
}

void profile_shed(struct profile *profile)
{
    bool has_shed = collections_shed(profile->collections);

    if (lifetimes_shed(profile->lifetimes) || has_shed)
        recording_warn(&profile->recording,
                       "only the latest collections are listed one by one, and give the "
                       "percentiles and causes. A report on the log has them all.");
}

/* Where the event counts, or NULL. */
static struct sites *sites_for(const struct profile *profile, const struct event *event)
{
    switch (event->kind) {
    case EVENT_ALLOC:
        return profile->allocations;
    case EVENT_LARGE:
        return profile->large;
    case EVENT_THROW:
        return profile->throws;
    case EVENT_JIT:
        return profile->jit;
    case EVENT_CPU:
        return profile->cpu;
    default:
        return NULL;
    }
}

static struct amount amount_at_site(const struct event *event)
{
    if (event->kind == EVENT_JIT || event->kind == EVENT_CPU)
        return (struct amount){event->kind == EVENT_JIT ? event->jit.ns : 0, 1, 1};
    return amount_of(&event->alloc);
}

static void add_span(struct profile *profile, struct event event)
{
    struct event_span *span = &event.span;
    uint64_t whole_ns = span->ns;

    if (!recording_clip(&profile->recording, &event.time_ns, &span->ns) || !span->ns)
        return;
    if (span->ns != whole_ns)
        span->busy_ns = (uint64_t)((unsigned __int128)span->busy_ns * span->ns / whole_ns);
    timeline_add(profile->timeline, &event);
    if (profile->lanes)
        lanes_add_span(profile->lanes, &event);
}

static void add_window(struct profile *profile, const struct event *event)
{
    struct lane_window window = {event->pid, event->tid, event->window.begin_ns,
                                 saturating_span(event->window.begin_ns, event->time_ns)};

    if (!profile->lanes || profile->lanes->has_more_windows ||
        !recording_clip(&profile->recording, &window.begin_ns, &window.ns))
        return;
    window.id = name_table_intern(profile->names, event->window.id);
    lanes_add_window(profile->lanes, &window);
}

static void consume(void *consumer, const struct event *original)
{
    struct profile *profile = consumer;
    struct event placed, sample;
    const struct event *event = recording_consume(&profile->recording, original, &placed);
    struct sites *sites = sites_for(profile, event);

    if (event->kind == EVENT_LOADED) {
        loaded_add(profile->loaded, event);
        return;
    }
    if (event->kind == EVENT_CALL) {
        calls_add(profile->calls, event);
        return;
    }
    if (event->kind == EVENT_SPAN) {
        add_span(profile, *event);
        return;
    }
    if (event->kind == EVENT_WINDOW_END)
        add_window(profile, event);
    if (sites && !recording_keeps_time(&profile->recording, event->time_ns))
        return;
    if (event->kind == EVENT_CPU) {
        sample = *event;
        sample.tid = threads_add_sample(profile->threads, event);
        event = &sample;
    } else if (event->kind == EVENT_THREAD_NAME) {
        threads_add_name(profile->threads, event);
    } else if (event->kind != EVENT_ALLOC) {
        name_table_consume(profile->names, event);
    }
    tally_consume(profile->tally, event);
    if (sites) {
        sites_add(sites, sieve_key_of(profile->recording.rules, event), amount_at_site(event));
    } else {
        collections_consume(profile->collections, event);
        lifetimes_consume(profile->lifetimes, event);
        snapshots_consume(profile->snapshots, event);
        contention_consume(profile->contention, event);
    }
    if (profile->activity)
        activity_consume(profile->activity, event);
}

struct event_sink profile_sink(struct profile *profile)
{
    return (struct event_sink){consume, profile};
}
