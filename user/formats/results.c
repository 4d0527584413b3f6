#include "results.h"

#include "diff.h"
#include "sample_spool.h"

struct results *results_empty(const struct rules *rules)
{
    return g_memdup2(&(struct results){profile_new(rules)}, sizeof(struct results));
}

void results_expect(struct results *results, const struct format *format)
{
    struct recording *recording = &results->profile->recording;

    label_table_want(recording->labels, format->labels);
    recording->keeps_graphs |= format->needs_graph;
    recording->keeps_facts |= format->needs_facts && !recording->rules->view.is_for_diff;
    if (format->needs_activity)
        profile_follow_activity(results->profile);
    if (format->needs_samples && !results->samples)
        results->samples = sample_spool_new();
}

void results_free(struct results *results)
{
    if (!results)
        return;
    for (int spelling = 0; spelling < SPELLING_COUNT; spelling++)
        report_free(results->reports[spelling]);
    sample_spool_free(results->samples);
    profile_free(results->profile);
    g_free(results);
}

static void consume(void *consumer, const struct event *event)
{
    struct results *results = consumer;

    event_emit(profile_sink(results->profile), event);
    if (results->samples)
        sample_spool_consume(results->samples, event, results->profile->recording.labels);
}

struct event_sink results_sink(struct results *results)
{
    return (struct event_sink){consume, results};
}

const struct report *results_report(struct results *results, const struct format *format)
{
    bool is_by_line = format->takes_lines && results->profile->recording.rules->view.is_by_line;
    enum spelling spelling = format->spelling | (is_by_line ? SPELLING_BY_LINE : 0);
    struct report **report = &results->reports[spelling];

    if (!*report)
        *report = report_new(results->profile, spelling);
    if (format->needs_facts && !(*report)->breakdowns)
        profile_break_down(results->profile, *report);
    return *report;
}

struct report *results_diff(struct results *old, struct results *new, const struct format *format,
                            const struct output_options *options)
{
    return diff_new(results_report(old, format), results_report(new, format), options->metric,
                    options->table);
}
