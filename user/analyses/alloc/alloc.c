/* Allocations by line, type, method and stack: sampled, exact, or from a USDT probe. */
#include "analysis.h"
#include "diff.h"
#include "line_rows.h"
#include "rate_spread.h"

#include <allocbpf/units.h>
#include <math.h>

#define TOP_SHARE 0.05
#define WANTED_ERROR 0.1
#define NOTABLE_ERROR 0.01

#define TYPES_WITH_STACKS 3
#define STACKS_OF_A_TYPE 2

struct allocations {
    struct recording *recording;
    struct sites *sites;
    struct facts *facts;
    struct rate_spread rate;
};

// clang-format off
static const struct table_type types_table = {
    "types", "alloc.types", "Types",
    {{"name", "Type", UNIT_TYPE, FIELD(type_row, name), .leads_to = "sites"},
     {"count", "Objects", UNIT_COUNT, FIELD(type_row, amount.count)},
     {"bytes", "Bytes", UNIT_BYTES, FIELD(type_row, amount.bytes)},
     {"samples", "Samples", UNIT_COUNT, FIELD(type_row, amount.samples)},
     BOUNDS("count", UNIT_COUNT, type_row, bounds.count),
     BOUNDS("bytes", UNIT_BYTES, type_row, bounds.bytes)},
    .metric = "bytes", .is_in_diff = true, .weight = "bytes"};

static const struct table_type methods_table = {
    "methods", "alloc.methods", "Methods",
    {{"name", "Method", UNIT_METHOD, FIELD(method_row, name)},
     {"self_bytes", "Own bytes", UNIT_BYTES, FIELD(method_row, self.bytes)},
     {"total_bytes", "Bytes with callees", UNIT_BYTES, FIELD(method_row, total.bytes), NO_TOTAL},
     {"self_count", "Own objects", UNIT_COUNT, FIELD(method_row, self.count)},
     {"total_count", "Objects with callees", UNIT_COUNT, FIELD(method_row, total.count), NO_TOTAL},
     BOUNDS("self_bytes", UNIT_BYTES, method_row, self_bounds.bytes),
     BOUNDS("total_bytes", UNIT_BYTES, method_row, total_bounds.bytes),
     BOUNDS("self_count", UNIT_COUNT, method_row, self_bounds.count),
     BOUNDS("total_count", UNIT_COUNT, method_row, total_bounds.count)},
    .metric = "bytes", .is_in_diff = true, .weight = "self_bytes"};

static const struct table_type lines_table = {
    "sites", "alloc.sites", "Allocation sites",
    {{"method", "Method", UNIT_METHOD, FIELD(line_row, method)},
     {"file", "File", UNIT_FILE, FIELD(line_row, source.file)},
     {"line", "Line", UNIT_LINE, FIELD(line_row, source.line)},
     {"type", "Type", UNIT_TYPE, FIELD(line_row, type)},
     {"reason", "Reason", UNIT_WORD, FIELD(line_row, reason)},
     {"count", "Objects", UNIT_COUNT, FIELD(line_row, amount.count)},
     {"bytes", "Bytes", UNIT_BYTES, FIELD(line_row, amount.bytes)},
     BOUNDS("count", UNIT_COUNT, line_row, bounds.count),
     BOUNDS("bytes", UNIT_BYTES, line_row, bounds.bytes),
     LINE_COLUMNS,
     {"cure", NULL, UNIT_TEXT, FIELD(line_row, cure)}},
    .metric = "bytes", .has_source = true, .is_in_diff = true, .is_leading = true,
    .weight = "bytes", .keys = {"line", "method", "file", "type", "reason"},
    .finding = {"{method}{place} allocates {share} of the bytes: {bytes} of {type}.", 10 * MIB, true},
    .notes = {"cure", "note"}};

static const struct listing by_line = {
    "Allocation sites", &lines_table, {{"bytes", "bytes"}},
    .names = {{"reason", "reason"}, {"place", "line"}, {"shown", "method"}, {"type", "type"}}};

static const struct listing by_type = {
    NULL, &types_table, {{"bytes", "bytes"}, {"count", "objects"}}, .heading = "type",
    .subject = "{name}"};

static const struct listing exclusive = {
    "Methods, exclusive: what each allocates itself", &methods_table, {{"self_bytes", "bytes"},
    {"self_count", "objects"}}, .heading = "method", .subject = "{name}", .is_ranked = true};

static const struct listing inclusive = {
    "Methods, inclusive: with all that each calls", &methods_table, {{"total_bytes", "bytes"},
    {"total_count", "objects"}}, .heading = "method", .subject = "{name}", .is_ranked = true};

static const struct listing by_stack = {
    NULL, &sites_table, {{"bytes", "bytes"}, {"count", "objects"}}, .heading = "stack",
    .lines = "stack"};
// clang-format on

static const GArray *charges_of(struct report *diff, const struct report *side)
{
    GArray *charges = ARENA_ROWS(diff->arena, charge);

    FOR_EACH_ROW (const struct line_row, row, report_rows(side, &lines_table))
        g_array_append_vals(charges,
                            &(struct charge){"", row->method, row->type, row->source.file,
                                             row->source.line, row->amount, row->bounds},
                            1);
    return charges;
}

static void explain_diff(struct report *diff)
{
    report_add_figure(diff, "alloc.exact", UNIT_FLAG,
                      !diff->sides[SIDE_OLD]->is_sampled && !diff->sides[SIDE_NEW]->is_sampled);
}

// clang-format off
static const struct diff_type diff = {
    .title = "Allocations", .path = "alloc", .types_path = "alloc.types", .methods_path = "alloc.methods",
    .sums = {{"bytes", MEASURE_BYTES, .label = "Allocated"},
             {"count", MEASURE_COUNT, .label = "Objects"}},
    .types = compared_types, .methods = compared_methods, .charges = charges_of,
    .explain = explain_diff};

static const struct metric metrics[] = {
    {.name = "bytes", .title = "Allocated bytes", .unit = "bytes", .value = MEASURE_BYTES,
     .table = "types", .diff = &diff, .verb = "Allocated", .origin = "Allocated by", .deed = "new",
     .pprof = {"alloc_objects", "space", "alloc_space", MEASURE_BYTES},
     .process_key = "alloc_bytes", .process_label = "Bytes", .is_estimate = true},
    {.name = "objects", .title = "Allocated objects", .unit = "objects", .value = MEASURE_COUNT,
     .table = "types", .diff = &diff, .verb = "Allocated", .origin = "Allocated by", .deed = "new",
     .pprof = {"alloc_objects", "space", "alloc_space", MEASURE_BYTES},
     .process_key = "alloc_count", .process_label = "Objects", .is_estimate = true},
    {0}};
// clang-format on

static void init(void *state)
{
    struct allocations *allocations = state;

    allocations->sites = sites_new(allocations->recording);
    allocations->facts = facts_new(allocations->recording);
}

static void consume(void *state, const struct event *event)
{
    struct allocations *allocations = state;

    if (!recording_keeps_time(allocations->recording, event->time_ns))
        return;
    if (event->kind == EVENT_PROGRESS) {
        rate_spread_end_epoch(&allocations->rate, event->time_ns);
        return;
    }
    allocations->rate.bytes += (double)event->alloc.bytes;
    sites_add_allocation(allocations->sites, event);
    facts_add_allocation(allocations->facts, event);
}

static void tell_of_remainder(struct report *report, const struct site_tables *alloc)
{
    FOR_EACH_ROW (const struct method_row, row, alloc->methods) {
        if (report->is_sampled && !strcmp(row->name, NAME_UNKNOWN) &&
            (double)row->self.bytes > NOTABLE_ERROR * (double)alloc->total.bytes)
            report_add_line(report, "Unattributed",
                            "%s (%.1f%%) was counted, but no sample gave it a stack: " NAME_UNKNOWN,
                            human_bytes((double)row->self.bytes).text,
                            percent_of(row->self.bytes, alloc->total.bytes));
    }
}

/* Of the types and allocating methods that have a good share, or else of the first. */
static double worst_chance(const struct site_tables *alloc)
{
    double worst = 0, least_bytes = TOP_SHARE * (double)alloc->total.bytes;

    FOR_EACH_ROW (const struct type_row, row, alloc->types)
        if (((double)row->amount.bytes >= least_bytes || row == row_at(alloc->types, 0)) &&
            strcmp(row->name, NAME_UNKNOWN) != 0)
            worst = MAX(worst, row->bounds.chance);
    FOR_EACH_ROW (const struct method_row, row, alloc->methods)
        if (((double)row->self.bytes >= least_bytes || row == row_at(alloc->methods, 0)) &&
            strcmp(row->name, NAME_UNKNOWN) != 0)
            worst = MAX(worst, row->self_bounds.chance);
    return worst;
}

static void advise(struct report *report, const struct site_tables *alloc, double guessed_bytes)
{
    const struct event_progress *progress = &report->recording->progress;
    double worst = worst_chance(alloc);
    double more_s = (pow(worst / WANTED_ERROR, 2) - 1) * (double)report->duration_ns / NS_PER_S;

    if (worst > WANTED_ERROR + NOTABLE_ERROR)
        report_warn(report,
                    "the top rows are known only to %s. For ±10%%, record about %s longer%s.",
                    human_error(worst).text,
                    human_time((uint64_t)(ceil(CLAMP(more_s, 1, 1e9)) * NS_PER_S)).text,
                    progress->armed_ns < progress->watched_ns / 2 ? ", or raise --overhead" : "");
    if (guessed_bytes > TOP_SHARE * (double)alloc->total.bytes && alloc->total.bytes)
        report_warn(report,
                    "%s were allocated in regular loops whose sites could not be told apart, so "
                    "methods have wide intervals. --exact tells them apart.",
                    human_bytes(guessed_bytes).text);
}

static void summarize(struct report *report, struct amount total, struct bounds bounds)
{
    const struct recording *recording = report->recording;
    const struct event_progress *progress = &recording->progress;

    if (report->is_sampled && !recording->settings.is_from_mono) {
        report_add_line(report, "Sampling",
                        "%s in %s; probes on %.3g%% of the time (--overhead %g)",
                        human_counted(total.samples, "sample").text,
                        human_counted(progress->intervals, "interval").text,
                        MIN(percent_of(progress->armed_ns, progress->watched_ns), 100),
                        recording->settings.overhead_percent);
        if (progress->lost)
            report_extend_line(report, "; %s lost", human_count(progress->lost).text);
    }
    report_add_line(report, "Allocated", "%s in %s%s", human_bytes((double)total.bytes).text,
                    report->is_sampled ? "about " : "", human_counted(total.count, "object").text);
    if (report->modes & MODE_WINDOW)
        report_extend_line(report, ", inside windows");
    else if (report->duration_ns)
        report_extend_line(
            report, ", %s/s",
            human_bytes((double)total.bytes * (double)NS_PER_S / (double)report->duration_ns).text);
    if (error_of(total.bytes, bounds.bytes_low, bounds.bytes_high) >= NOTABLE_ERROR)
        report_extend_line(
            report, " %s",
            human_error(error_of(total.bytes, bounds.bytes_low, bounds.bytes_high)).text);
    report_add_figure(report, "alloc.exact", UNIT_FLAG, !report->is_sampled);
    report_add_figure(report, "alloc.count", UNIT_COUNT, total.count);
    report_add_figure(report, "alloc.bytes", UNIT_BYTES, total.bytes);
    report_add_bounds(report, "alloc.count", UNIT_COUNT, bounds.count_low, bounds.count_high);
    report_add_bounds(report, "alloc.bytes", UNIT_BYTES, bounds.bytes_low, bounds.bytes_high);
    report_add_figure(report, "alloc.samples", UNIT_COUNT, total.samples);
    report_add_figure(report, "alloc.slots", UNIT_COUNT, progress->intervals);
}

/* A USDT probe may give no sizes, and then the objects come first. */
static struct listing *list(struct report *report, const struct listing *how, const GArray *rows,
                            struct amount total)
{
    struct listing *listing =
        report_add_listing(report, how, rows, total.bytes ? total.bytes : total.count);

    if (!total.bytes) {
        listing->figures[0] = how->figures[1].key ? how->figures[1] : by_type.figures[1];
        listing->figures[1] = how->figures[0];
    }
    return listing;
}

static void list_stacks(struct report *report, const struct site_tables *alloc, const char *type)
{
    GArray *rows = ARENA_ROWS(report->arena, site_row);

    for (guint i = 0; i < alloc->sites->len && rows->len < STACKS_OF_A_TYPE; i++) {
        if (g_array_index(alloc->sites, struct site_row, i).type == type)
            g_array_append_vals(rows, row_at(alloc->sites, i), 1);
    }
    list(report, &by_stack, rows, alloc->total)->title =
        report_text(report, "Heaviest stacks of %s", type);
}

static void tabulate(void *state, struct report *report)
{
    const struct allocations *allocations = state;
    struct site_tables *alloc = report_tabulate(report, allocations->sites);
    struct remainders remainders = sites_remainders(allocations->sites, report->names);
    const GArray *lines = line_rows_of_allocations(report, allocations->sites, &remainders);

    site_tables_bound(alloc, report->names, &remainders);
    FOR_EACH_KEY (struct site, site, allocations->sites->set)
        filter_count_ignored(report->filter, site->key, site->amount);
    summarize(report, alloc->total, alloc->total_bounds);
    tell_of_remainder(report, alloc);
    advise(report, alloc, remainders.by_stack.guessed_bytes);
    report->effect_of_loss = "Their bytes are counted, but stacks, GCs and samples are missing.";
    report->load.rate_error = rate_spread_error(&allocations->rate);
    report->metric = &metrics[alloc->total.count && !alloc->total.bytes];
    report_add_stacks(report, metrics, alloc);
    report_add_table(report, &types_table, alloc->types);
    report_add_table(report, &methods_table, alloc->methods);
    report_add_table(report, &lines_table, lines);
    list(report, &by_line, lines, alloc->total);
    list(report, &by_type, alloc->types, alloc->total)->title =
        report->is_sampled ? "Types (estimated)" : "Types";
    list(report, &exclusive, alloc->methods, alloc->total);
    list(report, &inclusive, alloc->methods, alloc->total);
    for (guint i = 0; i < MIN(alloc->types->len, TYPES_WITH_STACKS); i++)
        list_stacks(report, alloc, g_array_index(alloc->types, struct type_row, i).name);
}

static void place(struct breakdown *breakdown, struct site_key key)
{
    static const struct placing types = {
        "types", {{"bytes", FACT_BYTES}, {"count", FACT_COUNT}, {"samples", FACT_SAMPLES}}};
    static const struct placing methods = {"methods",
                                           {{"self_bytes", FACT_BYTES},
                                            {"self_count", FACT_COUNT},
                                            {"total_bytes", FACT_BYTES, true},
                                            {"total_count", FACT_COUNT, true}}};
    static const struct placing lines = {"sites", {{"bytes", FACT_BYTES}, {"count", FACT_COUNT}}};
    const struct report *report = breakdown->report;
    struct line_row line = line_row_at(report, key, true);

    breakdown_keep(breakdown, NULL, unknown_parts_of(report->names, key));
    breakdown_place_name(breakdown, &types, line.type);
    breakdown_place_method(breakdown, &methods);
    breakdown_place(breakdown, &lines, line);
}

static void break_down(void *state, struct report *report)
{
    static const struct breakdown_type type = {
        "allocations", BY_WORK | BY_WINDOW, place, {"bytes", "objects"}, .error = ERROR_REPLICATES};

    report_break_down(report, &type, ((struct allocations *)state)->facts, NULL);
}

static void watch(void *state, struct live_summary *live)
{
    const struct sites *sites = ((struct allocations *)state)->sites;
    struct live_row total = live_summary_rank(live, "Type", "total", sites, true);

    live_summary_rank(live, "Allocating method", "total", sites, false);
    g_string_append_printf(live->lines, "Allocating %s/s, %s objects/s; %s so far\n",
                           human_bytes(total.byte_rate).text,
                           human_count((uint64_t)total.count_rate).text,
                           human_bytes((double)total.amount.bytes).text);
    g_string_append_printf(live->gist, "  %s/s", human_bytes(total.byte_rate).text);
}

const struct analysis alloc_analysis = {
    .modes = MODE_ALLOC | MODE_USDT,
    .subject = "allocations",
    .view = "Allocations",
    .kinds = KIND(EVENT_ALLOC) | KIND(EVENT_PROGRESS),
    .size = sizeof(struct allocations),
    .init = init,
    .consume = consume,
    .tabulate = tabulate,
    .break_down = break_down,
    .watch = watch,
    .tables = {&types_table, &methods_table, &lines_table},
    .metrics = metrics,
};
