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
    profile->threads = threads_new(profile->names, rules_have_filter(rules, FILTER_METHOD));
    profile->collections = collections_new();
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

static void consume(void *consumer, const struct event *event)
{
    struct profile *profile = consumer;
    const struct rules *rules = profile->recording.rules;

    recording_consume(&profile->recording, event);
    if ((event->kind == EVENT_ALLOC || event->kind == EVENT_CPU) &&
        !recording_keeps_time(&profile->recording, event->time_ns))
        return;
    name_table_consume(profile->names, event);
    tally_consume(profile->tally, event);
    threads_consume(profile->threads, event);
    if (event->kind == EVENT_ALLOC)
        sites_add(profile->allocations, sieve_key_of(rules, event),
                  (struct amount){event->alloc.bytes, event->alloc.count, event->alloc.samples});
    if (event->kind == EVENT_CPU)
        sites_add(profile->cpu, sieve_key_of(rules, event), (struct amount){0, 1, 1});
    collections_consume(profile->collections, event);
    if (profile->activity)
        activity_consume(profile->activity, event);
}

struct event_sink profile_sink(struct profile *profile)
{
    return (struct event_sink){consume, profile};
}
