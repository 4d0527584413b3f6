/* --exceptions: throws by type and stack, apart from those that only pass an exception on. */
#include "analysis.h"
#include "diff.h"

#include <allocbpf/units.h>

#define EXCEPTION_SERVICES "System.Runtime.ExceptionServices."

struct exception_row {
    const char *name;
    uint64_t count, rethrown;
};

// clang-format off
static const struct table_type exceptions_table = {
    "exceptions", "exceptions", "Exceptions",
    {{"type", "Type", UNIT_TYPE, FIELD(exception_row, name), .leads_to = "throws"},
     {"count", "Throws", UNIT_COUNT, FIELD(exception_row, count)},
     {"rethrown", "Rethrown", UNIT_COUNT, FIELD(exception_row, rethrown)}},
    .metric = "throws", .weight = "count"};

static const struct table_type throws_table = {
    "throws", "throws", "Throws",
    {{"type", "Type", UNIT_TYPE, FIELD(site_row, type)},
     {"stack", "Stack", UNIT_STACK, FIELD(site_row, stack)},
     {"count", "Throws", UNIT_COUNT, FIELD(site_row, amount.count)},
     {"pid", "PID", UNIT_PROCESS, FIELD(site_row, pid)}},
    .metric = "throws", .has_sites = true,
    .finding = {"Throws of {type} by {stack}: {count}.", 10, true}, .weight = "count", .keys = {"pid", "type", "stack"}};

static const struct table_type rethrows_table = {
    "rethrows", "rethrows", "Rethrows",
    {{"type", "Type", UNIT_TYPE, FIELD(site_row, type)},
     {"stack", "Stack", UNIT_STACK, FIELD(site_row, stack)},
     {"count", "Rethrows", UNIT_COUNT, FIELD(site_row, amount.count)},
     {"pid", "PID", UNIT_PROCESS, FIELD(site_row, pid)}},
    .metric = "rethrows", .has_sites = true, .weight = "count", .keys = {"pid", "type", "stack"}};

static const struct diff_type rethrows_diff = {
    .title = "Rethrows",
    .path = "rethrows", .types_path = "rethrows.types", .methods_path = "rethrows.methods",
    .sums = {{"count", MEASURE_COUNT, .label = "Rethrows"}},
    .types = compared_types, .methods = compared_methods};

static const struct diff_type diff = {
    .title = "Exceptions",
    .path = "throws", .types_path = "throws.types", .methods_path = "throws.methods",
    .sums = {{"count", MEASURE_COUNT, .label = "Exceptions"}, {"bytes", MEASURE_BYTES}},
    .types = compared_types, .methods = compared_methods};

static const struct metric metrics[] = {
    {.name = "throws", .title = "Exceptions", .unit = "throws", .value = MEASURE_COUNT,
     .table = "exceptions", .diff = &diff, .verb = "Thrown", .origin = "Thrown by", .deed = "throw",
     .pprof = {"exceptions", "exceptions"}},
    {.name = "rethrows", .title = "Rethrows", .unit = "rethrows", .value = MEASURE_COUNT,
     .table = "rethrows", .diff = &rethrows_diff, .verb = "Rethrown", .origin = "Rethrown by",
     .deed = "rethrow", .pprof = {"rethrows", "rethrows"}},
    {0}};

static const struct listing by_type = {
    "Exceptions", &exceptions_table, {{"count", "throws"}, {"rethrown", "rethrown"}},
    .heading = "type", .subject = "{type}"};

static const struct listing by_site = {
    "Where they were thrown", &throws_table, {{"count", "throws"}}, .heading = "type and stack",
    .subject = "{type}", .lines = "stack"};

static const struct listing by_rethrow = {
    "Where they were rethrown", &rethrows_table, {{"count", "rethrows"}},
    .heading = "type and stack", .subject = "{type}", .lines = "stack"};
// clang-format on

static void consume(void *sums, const struct event *event)
{
    site_sums_add(sums, event, amount_of(&event->alloc));
}

/* The runtime's, where it has been compiled again and an older allocbpf has kept it. */
static bool is_dispatching(const char *method)
{
    return g_str_has_prefix(method, EXCEPTION_SERVICES "InternalCalls.");
}

/* .Result and .Wait() go by the type, as the methods that throw for them are often inlined. */
static bool is_rethrow(const struct report *report, const struct site_row *site)
{
    struct located_frame frames[MAX_STACK_DEPTH];
    size_t depth = name_table_located(name_table_physical(report->names), site->stack, frames);
    size_t at = 0;

    while (at < depth && is_dispatching(frames[at].name))
        at++;
    return !strcmp(site->type, "System.AggregateException") ||
           (at < depth &&
            (frames[at].location->reason == REASON_RETHROW ||
             !strcmp(frames[at].name, EXCEPTION_SERVICES "ExceptionDispatchInfo.Throw")));
}

static const GArray *tabulate_types(struct report *report, const struct site_tables *throws,
                                    const struct site_tables *rethrows)
{
    GArray *rows = ARENA_ROWS(report->arena, exception_row);
    g_autoptr(GHashTable) indexes = g_hash_table_new(NULL, NULL);

    FOR_EACH_ROW (const struct type_row, type, throws->types)
        ((struct exception_row *)row_named(rows, indexes, type->name))->count = type->amount.count;
    FOR_EACH_ROW (const struct type_row, type, rethrows->types)
        ((struct exception_row *)row_named(rows, indexes, type->name))->rethrown =
            type->amount.count;
    return rows;
}

static void summarize(struct report *report, const struct site_tables *throws, uint64_t rethrown)
{
    uint64_t count = throws->total.count, stackless = 0;

    report_add_line(report, "Exceptions", "%s thrown", human_count(count).text);
    if (count && report->duration_ns)
        report_extend_line(report, ", %.1f/s",
                           (double)count * (double)NS_PER_S / (double)report->duration_ns);
    if (!rethrown)
        return;
    report_extend_line(report, "; %s", human_counted(rethrown, "rethrow").text);
    FOR_EACH_ROW (const struct method_row, method, throws->methods)
        saturating_add(&stackless, strcmp(method->name, NAME_UNKNOWN) ? 0 : method->self.count);
    if (stackless)
        report_warn(report, "allocbpf has no stack for %s, so some of those may be rethrows.",
                    human_counted(stackless, "throw").text);
}

static void tabulate(void *sums, struct report *report)
{
    const struct sites *sites = ((struct site_sums *)sums)->sites;
    g_autoptr(GArray) kept = sites_kept(sites, report->names, report->filter, report->arena);
    GArray *first = ROWS_OF(site_row), *again = ROWS_OF(site_row);

    FOR_EACH_ROW (const struct site_row, site, kept)
        g_array_append_vals(is_rethrow(report, site) ? again : first, site, 1);

    const struct site_tables *throws = site_tables_new(report->arena, first, report->names);
    const struct site_tables *rethrows = site_tables_new(report->arena, again, report->names);
    const GArray *types = tabulate_types(report, throws, rethrows);

    summarize(report, throws, rethrows->total.count);
    report_add_stacks(report, &metrics[0], throws);
    report_add_stacks(report, &metrics[1], rethrows);
    report_add_table(report, &exceptions_table, types);
    report_add_table(report, &throws_table, throws->sites);
    report_add_table(report, &rethrows_table, rethrows->sites);
    report_add_listing(report, &by_type, types, throws->total.count);
    report_add_listing(report, &by_site, throws->sites, throws->total.count);
    report_add_listing(report, &by_rethrow, rethrows->sites, rethrows->total.count);
}

static void place(struct breakdown *breakdown, struct site_key key)
{
    static const struct placing types[] = {{"exceptions", {{"count", FACT_COUNT}}},
                                           {"exceptions", {{"rethrown", FACT_COUNT}}}};
    static const struct placing sites[] = {{"throws", {{"count", FACT_COUNT}}},
                                           {"rethrows", {{"count", FACT_COUNT}}}};
    struct site_row site = {key.pid, key.stack,
                            name_table_type(breakdown->report->names, key.type)};
    bool is_again = is_rethrow(breakdown->report, &site);

    if (strcmp(breakdown->type->name, sites[is_again].table) != 0)
        return;
    breakdown_keep(breakdown, NULL, 0);
    breakdown_place_name(breakdown, &types[is_again], site.type);
    breakdown_place_site(breakdown, &sites[is_again]);
}

static void break_down(void *sums, struct report *report)
{
    static const struct breakdown_type types[] = {{"throws", BY_WORK, place, {"throws"}},
                                                  {"rethrows", BY_WORK, place, {"rethrows"}}};

    for (size_t i = 0; i < G_N_ELEMENTS(types); i++)
        report_break_down(report, &types[i], ((struct site_sums *)sums)->facts, NULL);
}

const struct analysis exceptions_analysis = {
    .modes = MODE_EXCEPTIONS,
    .subject = "exceptions",
    .view = "Exceptions",
    .kinds = KIND(EVENT_THROW),
    .consume = consume,
    .tabulate = tabulate,
    .break_down = break_down,
    .tables = {&exceptions_table, &throws_table, &rethrows_table},
    .metrics = metrics,
};
