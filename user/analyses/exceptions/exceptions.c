/* --exceptions: throws by type and stack. */
#include "analysis.h"
#include "diff.h"

#include <allocbpf/units.h>

// clang-format off
static const struct table_type exceptions_table = {
    "exceptions", "exceptions", "Exceptions",
    {{"type", "Type", UNIT_TYPE, FIELD(type_row, name)},
     {"count", "Throws", UNIT_COUNT, FIELD(type_row, amount.count)}},
    .metric = "throws"};

static const struct table_type throws_table = {
    "throws", "throws", "Throws",
    {{"type", "Type", UNIT_TYPE, FIELD(site_row, type)},
     {"stack", "Stack", UNIT_STACK, FIELD(site_row, stack)},
     {"count", "Throws", UNIT_COUNT, FIELD(site_row, amount.count)},
     {"pid", "PID", UNIT_PROCESS, FIELD(site_row, pid)}},
    .metric = "throws", .has_sites = true};

static const struct diff_type diff = {
    .path = "throws", .types_path = "throws.types", .methods_path = "throws.methods",
    .sums = {{"bytes", MEASURE_BYTES}, {"count", MEASURE_COUNT, .label = "Exceptions"}},
    .types = compared_types, .methods = compared_methods};

static const struct metric metrics[] = {
    {.name = "throws", .title = "Exceptions", .unit = "throws", .value = MEASURE_COUNT,
     .table = "exceptions", .diff = &diff, .verb = "Thrown", .origin = "Thrown by",
     .pprof = {"exceptions", "exceptions"}},
    {0}};

static const struct listing by_type = {
    "Exceptions", &exceptions_table, {{"count", "throws"}}, .heading = "type", .subject = "{type}"};

static const struct listing by_site = {
    "Where they were thrown", &throws_table, {{"count", "throws"}}, .heading = "type and stack",
    .subject = "{type}", .lines = "stack"};
// clang-format on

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
    report_add_listing(report, &by_type, throws->types, count);
    report_add_listing(report, &by_site, throws->sites, count);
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
