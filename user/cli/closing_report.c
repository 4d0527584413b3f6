#include "closing_report.h"

#include "log_segments.h"
#include "outputs.h"

#include <allocbpf/units.h>

/* In ids, which take about 100 bytes each. */
#define MAX_WEIGHT 200000
#define PROCESS_WEIGHT 100

static void add_up(void *consumer, const struct event *event)
{
    struct closing_report *report = consumer;

    event_emit(results_sink(report->results), event);
    if (event->kind == EVENT_PROGRESS)
        profile_shed(report->results->profile);
    else if (event->kind == EVENT_PROCESS)
        report->weight += PROCESS_WEIGHT;
    else if (event->kind != EVENT_ALLOC && event_traits(event->kind)->mode != MODE_SNAPSHOT)
        report->weight += event->kind == EVENT_MEMORY || event->kind == EVENT_THREAD_NAME ||
                          event_defined_id(event).kind != ID_KIND_COUNT;
}

struct closing_report *closing_report_new(const struct options *options, const struct rules *rules)
{
    struct closing_report *report = g_new(struct closing_report, 1);

    *report = (struct closing_report){
        options, rules, results_new(options, rules),
        options->every_ns ? log_segments_new((struct event_sink){add_up, report}) : NULL};
    return report;
}

void closing_report_free(struct closing_report *report)
{
    log_segments_free(report->cutter);
    results_free(report->results);
    g_free(report);
}

struct event_sink closing_report_sink(struct closing_report *report)
{
    return report->cutter ? log_segments_sink(report->cutter) : (struct event_sink){add_up, report};
}

static void add_up_anew(void *consumer, const struct event *event)
{
    struct closing_report *report = consumer;

    if (event->kind == EVENT_SETTINGS) {
        results_free(report->results);
        report->results = results_new(report->options, report->rules);
    }
    add_up(report, event);
}

bool closing_report_bound(struct closing_report *report)
{
    const struct options *options = report->options;
    uint64_t wall_ns = clock_ns(CLOCK_REALTIME);

    if (report->weight < MAX_WEIGHT || rules_have_limits(report->rules) || options->duration_ns)
        return false;

    g_autofree char *warning =
        g_strdup_printf("this report begins at %s, so that memory stays bounded. For more, run "
                        "allocbpf report on the segments.",
                        human_date(wall_ns).text);

    log_segments_cut(report->cutter, (struct event_sink){add_up_anew, report}, wall_ns / NS_PER_MS);
    recording_warn(&report->results->profile->recording, warning);
    report->weight = 0;
    return true;
}
