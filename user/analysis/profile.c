#include "profile.h"

struct profile *profile_new(const struct rules *rules)
{
    static const struct rules no_rules;
    struct profile *profile = g_new0(struct profile, 1);

    rules = rules ? rules : &no_rules;
    profile->names = name_table_new();
    recording_init(&profile->recording, rules, profile->names);
    profile->tally = tally_new(&profile->recording);
    profile->allocations = sites_new();
    profile->cpu = sites_new();
    profile->large = sites_new();
    profile->throws = sites_new();
    profile->jit = sites_new();
    profile->threads = threads_new(profile->names, rules_have_filter(rules, FILTER_METHOD));
    profile->collections = collections_new(profile->names);
    profile->lifetimes = lifetimes_new(&profile->recording);
    profile->shots = shots_new(&profile->recording);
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
    shots_free(profile->shots);
    lifetimes_free(profile->lifetimes);
    tally_free(profile->tally);
    threads_free(profile->threads);
    recording_clear(&profile->recording);
    name_table_free(profile->names);
    g_free(profile);
}

void profile_follow_activity(struct profile *profile)
{
    if (!profile->activity)
        profile->activity = activity_new(&profile->recording);
}

void profile_shed(struct profile *profile)
{
    bool has_shed = collections_shed(profile->collections);

    if (lifetimes_shed(profile->lifetimes) || has_shed)
        recording_warn(&profile->recording,
                       "only the latest collections are listed one by one, and give the "
                       "percentiles and causes. A report on the log has them all.");
}

/* Where the event counts, and for how much; or NULL. */
static struct sites *sites_for(const struct profile *profile, const struct event *event,
                               struct amount *amount)
{
    *amount = amount_of(&event->alloc);
    switch (event->kind) {
    case EVENT_ALLOC:
        return profile->allocations;
    case EVENT_LARGE:
        return profile->large;
    case EVENT_THROW:
        return profile->throws;
    case EVENT_JIT:
        *amount = (struct amount){event->jit.ns, 1, 1};
        return profile->jit;
    case EVENT_CPU:
        *amount = (struct amount){0, 1, 1};
        return profile->cpu;
    default:
        return NULL;
    }
}

static void consume(void *consumer, const struct event *event)
{
    struct profile *profile = consumer;
    struct amount amount;
    struct sites *sites = sites_for(profile, event, &amount);

    recording_consume(&profile->recording, event);
    if (sites && !recording_keeps_time(&profile->recording, event->time_ns))
        return;
    name_table_consume(profile->names, event);
    tally_consume(profile->tally, event);
    threads_consume(profile->threads, event);
    if (sites) {
        sites_add(sites, sieve_key_of(profile->recording.rules, event), amount);
    } else {
        collections_consume(profile->collections, event);
        lifetimes_consume(profile->lifetimes, event);
        shots_consume(profile->shots, event);
    }
    if (profile->activity)
        activity_consume(profile->activity, event);
}

struct event_sink profile_sink(struct profile *profile)
{
    return (struct event_sink){consume, profile};
}
