/* --exceptions: throws by type and stack. */
#include "analysis.h"
#include "diff.h"

#include <allocbpf/units.h>

static const struct table_type exceptions_table = {
    "exceptions",
    "exceptions",
    "Exceptions",
    {{"type", "Type", UNIT_TYPE, FIELD(type_row, name)},
     {"count", "Throws", UNIT_COUNT, FIELD(type_row, amount.count)}},
    "throws"};

static const struct table_type throws_table = {
    "throws",
    "throws",
    "Throws",
    {{"type", "Type", UNIT_TYPE, FIELD(site_row, type)},
     {"stack", "Stack", UNIT_STACK, FIELD(site_row, stack)},
     {"count", "Throws", UNIT_COUNT, FIELD(site_row, amount.count)},
     {"pid", "PID", UNIT_PROCESS, FIELD(site_row, pid)}},
    "throws",
    .has_sites = true};

static const struct diff_type diff = {
    "throws",         "throws.types",
    "throws.methods", {{"bytes", MEASURE_BYTES}, {"count", MEASURE_COUNT, .label = "Exceptions"}},
    compared_types,   compared_methods};

static const struct metric metrics[] = {{"throws",
                                         "Exceptions",
                                         "throws",
                                         MEASURE_COUNT,
                                         "exceptions",
                                         .diff = &diff,
                                         "Thrown",
                                         "Thrown by",
                                         {"exceptions", "exceptions"}},
                                        {0}};

static void consume(void *sites, const struct event *event)
{
    sites_add_event(sites, event, amount_of(&event->alloc));
}

static void tabulate(void *sites, struct report *report)
{
    const struct site_tables *throws = report_tabulate(report, sites);
    uint64_t count = throws->total.count;

    report_add_line(report, "Exceptions", "%s thrown", human_count(count).text);
    if (count && report->duration_ns)
        report_extend_line(report, ", %.1f/s",
                           (double)count * (double)NS_PER_S / (double)report->duration_ns);
    report_add_stacks(report, metrics, throws);
    report_add_table(report, &exceptions_table, throws->types);
    report_add_table(report, &throws_table, throws->sites);
    report_add_listing(report, (struct listing){"Exceptions",
                                                &exceptions_table,
                                                throws->types,
                                                {{"count", "throws", count}},
                                                "type",
                                                "{type}"});
    report_add_listing(report, (struct listing){"Where they were thrown",
                                                &throws_table,
                                                throws->sites,
                                                {{"count", "throws", count}},
                                                "type and stack",
                                                "{type}",
                                                "stack"});
}

const struct analysis exceptions_analysis = {
    .modes = MODE_EXCEPTIONS,
    .subject = "exceptions",
    .kinds = KIND(EVENT_THROW),
    .consume = consume,
    .tabulate = tabulate,
    .tables = {&exceptions_table, &throws_table},
    .metrics = metrics,
};
