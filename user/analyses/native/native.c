/* --native: the memory from malloc that is still held, by the stack that asked for it. */
#include "analysis.h"
#include "diff.h"

#include <allocbpf/units.h>
#include <math.h>

#define STANDARD_ERRORS 1.96
#define NOTABLE_PERCENT 0.5

// clang-format off
static const struct table_type native_table = {
    "native", "native", "Native memory",
    {{"stack", "Stack", UNIT_STACK, FIELD(site_row, stack)},
     {"bytes", "Still held", UNIT_BYTES, FIELD(site_row, amount.bytes)},
     {"count", "Blocks", UNIT_COUNT, FIELD(site_row, amount.count)},
     {"pid", "PID", UNIT_PROCESS, FIELD(site_row, pid)},
     BOUNDS("bytes", UNIT_BYTES, site_row, bounds.bytes)},
    .metric = "native", .has_sites = true, .is_leading = true, .weight = "bytes",
    .finding = {"{bytes} of native memory from {stack} is still held.", 8 * MIB},
    .keys = {"pid", "stack"}};

static const struct diff_type diff = {
    .title = "Native memory", .scaling = SCALING_NONE, .is_by_chance = true,
    .path = "native", .methods_path = "native.methods",
    .sums = {{"bytes", MEASURE_BYTES, .label = "Native"}}, .methods = compared_methods};

static const struct metric metrics[] = {
    {.name = "native", .title = "Native memory still held", .unit = "bytes",
     .value = MEASURE_BYTES, .table = "native", .diff = &diff, .verb = "Still held",
     .pprof = {"inuse_objects", "space", "inuse_space", MEASURE_BYTES, true}},
    {0}};

static const struct listing by_stack = {
    "Native memory that is still held", &native_table, {{"bytes", "bytes"}, {"count", "blocks"}},
    .heading = "stack", .lines = "stack", .is_foremost = true};
// clang-format on

/* The changes add up modulo 2^64. */
static void consume(void *pointer, const struct event *event)
{
    const struct site_sums *sums = pointer;
    struct sites *sites = sums->sites;

    if (!recording_keeps_time(sites->recording, event->time_ns))
        return;

    struct site *site =
        site_set_get(sites->set, site_key_of(sites->recording, event), sizeof(*site));

    site->amount.bytes += event->native.bytes;
    site->amount.count += event->native.count;
    site->amount.samples += event->native.samples;
    if (sites->recording->keeps_facts)
        facts_put(sums->facts, fact_key_of(sites->recording, event, 0), event->time_ns,
                  &(struct fact){{(double)(int64_t)event->native.bytes,
                                  (double)(int64_t)event->native.count,
                                  (double)(int64_t)event->native.samples}});
}

static uint64_t unless_negative(uint64_t number)
{
    return (int64_t)number < 0 ? 0 : number;
}

/* In a part of a recording, a stack may have freed more than it allocated. */
static GArray *rows_that_grew(const struct sites *sites, const struct report *report)
{
    GArray *rows = ROWS_OF(site_row);

    FOR_EACH_KEY (const struct site, site, sites->set) {
        struct site_row row = {site->key.pid,
                               site->key.stack,
                               NAME_UNKNOWN,
                               {.bytes = unless_negative(site->amount.bytes),
                                .count = unless_negative(site->amount.count),
                                .samples = unless_negative(site->amount.samples)},
                               .labels = site_labels_of(report->recording, site->key)};

        if (row.amount.bytes && filter_keeps(report->filter, site->key))
            g_array_append_val(rows, row);
    }
    return rows;
}

static void tabulate(void *sums, struct report *report)
{
    const struct sites *sites = ((struct site_sums *)sums)->sites;
    struct site_tables *tables =
        site_tables_new(report->arena, rows_that_grew(sites, report), report->names);
    GArray *notable = ARENA_ROWS(report->arena, site_row);

    FOR_EACH_ROW (struct site_row, row, tables->sites) {
        double bytes = (double)row->amount.bytes;
        double error =
            row->amount.samples ? STANDARD_ERRORS / sqrt((double)row->amount.samples) : 0;

        row->bounds.bytes_low = bound_at(row->amount.bytes, -bytes * error / (1 + error));
        row->bounds.bytes_high = bound_at(row->amount.bytes, bytes * error);
        if (percent_of(row->amount.bytes, tables->total.bytes) >= NOTABLE_PERCENT)
            g_array_append_vals(notable, row, 1);
    }
    report_add_line(report, "Native", "%s from malloc still held%s",
                    human_bytes((double)tables->total.bytes).text,
                    tables->total.samples ? ", estimated from samples" : "");
    report_add_stacks(report, metrics, tables);
    report_add_table(report, &native_table, tables->sites);
    report_add_listing(report, &by_stack, notable, tables->total.bytes);
}

static void place(struct breakdown *breakdown, G_GNUC_UNUSED struct site_key key)
{
    static const struct placing stacks = {"native", {{"bytes", FACT_BYTES}, {"count", FACT_COUNT}}};

    breakdown_keep(breakdown, NAME_UNKNOWN, 0);
    breakdown_place_site(breakdown, &stacks);
}

static void break_down(void *sums, struct report *report)
{
    static const struct breakdown_type type = {"native",   BY_WORK,     place,
                                               {"native"}, RULE_GROWTH, ERROR_SAMPLES};

    report_break_down(report, &type, ((struct site_sums *)sums)->facts, NULL);
}

const struct analysis native_analysis = {
    .modes = MODE_NATIVE,
    .subject = "native allocations",
    .view = "Memory",
    .kinds = KIND(EVENT_NATIVE),
    .consume = consume,
    .tabulate = tabulate,
    .break_down = break_down,
    .tables = {&native_table},
    .metrics = metrics,
};
