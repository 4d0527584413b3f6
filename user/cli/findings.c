#include "findings.h"

#include "sample_spool.h"

struct findings *findings_new(const struct options *options, const struct rules *rules)
{
    struct findings *findings = g_new0(struct findings, 1);

    findings->profile = profile_new(rules);
    for (const struct format *const *format = formats; *format; format++) {
        if (!options_ask_for(options, *format))
            continue;
        if ((*format)->needs_activity)
            profile_follow_activity(findings->profile);
        if ((*format)->needs_samples && !findings->samples)
            findings->samples = sample_spool_new();
    }
    return findings;
}

void findings_free(struct findings *findings)
{
    if (!findings)
        return;
    for (int spelling = 0; spelling < SPELLING_COUNT; spelling++)
        report_free(findings->reports[spelling]);
    sample_spool_free(findings->samples);
    profile_free(findings->profile);
    g_free(findings);
}

static void consume(void *consumer, const struct event *event)
{
    struct findings *findings = consumer;

    event_emit(profile_sink(findings->profile), event);
    if (findings->samples)
        sample_spool_consume(findings->samples, event);
}

struct event_sink findings_sink(struct findings *findings)
{
    return (struct event_sink){consume, findings};
}

const struct report *findings_report(struct findings *findings, const struct format *format)
{
    struct report **report = &findings->reports[format->spelling];

    if (!*report)
        *report = report_new(findings->profile, format->spelling);
    return *report;
}
