#include "request_lines.h"

#include "line_rows.h"

#define LISTED_OF_A_ROUTE 3
#define HEAVIEST_STACKS 3

struct time_row {
    struct source_line source; /* first, for a table that `has_source` */
    const char *route, *part, *method, *place;
    uint64_t ns, queued_ns, samples;
    uint64_t each_ns; /* for one request of its route */

    /* Of a single request. */
    const char *trace, *note;
    uint64_t time_ns;
    uint32_t pid, stack;
    bool is_unfinished;
};

// clang-format off
#define WHERE_COLUMNS \
    {"method", "Method", UNIT_METHOD, FIELD(time_row, method)}, \
    {"file", "File", UNIT_FILE, FIELD(time_row, source.file)}, \
    {"line", "Line", UNIT_LINE, FIELD(time_row, source.line)}, \
    {"place", NULL, UNIT_TEXT, FIELD(time_row, place)}

const struct table_type awaits_table = {
    "awaits", "awaits", "Time by await",
    {{"route", "Route", UNIT_WORD, FIELD(time_row, route)},
     WHERE_COLUMNS,
     {"wait_ns", "Suspended", UNIT_NS, FIELD(time_row, ns)},
     {"queued_ns", "Of that, queued", UNIT_NS, FIELD(time_row, queued_ns)},
     {"ns_per_request", "Per request", UNIT_NS, FIELD(time_row, each_ns), NO_TOTAL},
     {"samples", "Samples", UNIT_COUNT, FIELD(time_row, samples)}},
    .metric = "await", .has_source = true, .is_in_diff = true, .is_foremost = true,
    .weight = "wait_ns", .keys = {"route", "line", "method", "file"}};

const struct table_type request_lines_table = {
    "request-lines", "request_lines", "Requests' time on a thread",
    {{"route", "Route", UNIT_WORD, FIELD(time_row, route)},
     {"part", "Part", UNIT_WORD, FIELD(time_row, part)},
     WHERE_COLUMNS,
     {"ns", "Time", UNIT_NS, FIELD(time_row, ns)},
     {"ns_per_request", "Per request", UNIT_NS, FIELD(time_row, each_ns), NO_TOTAL},
     {"samples", "Samples", UNIT_COUNT, FIELD(time_row, samples)}},
    .has_source = true, .is_foremost = true, .weight = "ns",
    .keys = {"route", "part", "line", "method", "file"}};

const struct table_type slowest_table = {
    "slowest", "slowest_requests", "Slowest requests",
    {{"route", "Route", UNIT_WORD, FIELD(time_row, route)},
     {"trace_id", "Trace id", UNIT_WORD, FIELD(time_row, trace)},
     {"time_ns", "Began", UNIT_MOMENT, FIELD(time_row, time_ns)},
     {"duration_ns", "Took", UNIT_NS, FIELD(time_row, ns)},
     {"part", "Mostly", UNIT_WORD, FIELD(time_row, part)},
     WHERE_COLUMNS,
     {"stack", "Stack", UNIT_STACK, FIELD(time_row, stack)},
     {"unfinished", "", UNIT_FLAG, FIELD(time_row, is_unfinished)},
     {"pid", "", UNIT_PROCESS, FIELD(time_row, pid)},
     {"note", NULL, UNIT_TEXT, FIELD(time_row, note)}},
    .has_source = true, .is_foremost = true, .notes = {"note"},
    .caveat = "Among each route's ten slowest of the whole recording"};

static const struct listing by_await = {
    "Time by await", &awaits_table, {{"wait_ns", "suspended"}, {"ns_per_request", "per request"}},
    .names = {{"route", "route"}, {"place", "line"}, {"method", "method"}}};

static const struct listing by_line = {
    "Where requests ran", &request_lines_table, {{"ns", "time"}, {"ns_per_request", "per request"}},
    .names = {{"route", "route"}, {"place", "line"}, {"method", "method"}}};

static const struct listing by_request = {
    "Slowest requests", &slowest_table, {{"duration_ns", "took"}},
    .names = {{"trace_id", "trace id"}, {"route", "route"}, {"part", "mostly"}, {"place", "at"}}};

static const struct listing by_stack = {
    "Stacks that were suspended longest", &sites_table, {{"ns", "suspended"}}, .heading = "stack",
    .lines = "stack", .most_rows = HEAVIEST_STACKS};

static const struct compared compared[] = {
    {"self_ns", MEASURE_NS}, {"total_ns", MEASURE_NS, true}, {0}};

static const struct diff_type diff = {
    .title = "Awaits", .path = "awaits", .methods_path = "awaits.methods",
    .sums = {{"wait_ns", MEASURE_NS, .label = "Suspended"}}, .methods = compared, .table = "awaits"};

const struct metric await_metrics[] = {
    {.name = "await", .title = "Time that requests were suspended", .unit = "ns",
     .value = MEASURE_NS, .table = "awaits", .diff = &diff, .verb = "Suspended",
     .pprof = {"samples", "await", "await", MEASURE_NS, true}},
    {0}};
// clang-format on

static struct time_row row_in(struct report *report, uint32_t stack)
{
    struct located_frame frame = name_table_charged(report->names, stack, NULL);
    const struct event_location *at = frame.location;

    line_note_module(report, frame);
    return (struct time_row){{at->file, at->checksum, at->line},
                             .method = frame.name,
                             .place = line_place(report, at->file, at->line)};
}

static void add_row(void *to, const void *from)
{
    struct time_row *sum = to;
    const struct time_row *more = from;

    saturating_add(&sum->ns, more->ns);
    saturating_add(&sum->queued_ns, more->queued_ns);
    saturating_add(&sum->samples, more->samples);
    if (sum->source.checksum != more->source.checksum)
        sum->source.checksum = ""; /* two builds, of which no one file shows both */
}

static void join(GArray *rows, GHashTable *routes)
{
    rows_join(rows, rows_compare,
              ORDER(KEY(time_row, route, ALPHABETICAL), KEY(time_row, part, ALPHABETICAL),
                    KEY(time_row, method, ALPHABETICAL), KEY(time_row, source.file, ALPHABETICAL),
                    KEY(time_row, source.line, SMALLEST_FIRST)),
              add_row);
    rows_sort(rows, KEY(time_row, ns, LARGEST_FIRST));
    FOR_EACH_ROW (struct time_row, row, rows)
        row->each_ns = per_request(g_hash_table_lookup(routes, row->route), row->ns);
}

/* The text lists the other parts as blocked time. */
static const GArray *running_in(const struct report *report, const GArray *rows)
{
    GArray *running = ARENA_ROWS(report->arena, time_row);

    FOR_EACH_ROW (const struct time_row, row, rows)
        if (g_str_equal(row->part, part_name(PART_RUNNING)))
            g_array_append_vals(running, row, 1);
    return running;
}

static bool is_of_await(struct site_key key)
{
    return key.detail == PART_AWAITING || key.detail == PART_QUEUED;
}

static bool has_place(struct site_key key)
{
    return key.stack != STACK_EMPTY || key.detail == PART_AWAITING;
}

void request_lines_tabulate(const struct requests *requests, struct report *report,
                            const GArray *routes)
{
    g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);
    GArray *awaits = ARENA_ROWS(report->arena, time_row), *sites = ROWS_OF(site_row);
    GArray *others = ARENA_ROWS(report->arena, time_row);
    uint64_t total_ns = 0;

    FOR_EACH_ROW (struct route_row, route, routes) {
        g_hash_table_insert(by_name, (char *)route->route, route);
        saturating_add(&total_ns, route->total_ns);
    }
    FOR_EACH_KEY (struct site, site, requests->times->set) {
        struct site_key key = site->key;
        const struct route_row *route =
            g_hash_table_lookup(by_name, route_name(report->recording, key));
        bool is_suspended = is_of_await(key);

        if (!filter_keeps(report->filter, key) || !route || !has_place(key))
            continue;

        struct time_row row = row_in(report, key.stack);

        row.route = route->route;
        row.part = is_suspended ? "" : part_name(key.detail);
        row.ns = route_scale_ns(route, site->amount.ns);
        row.queued_ns = key.detail == PART_QUEUED ? row.ns : 0;
        row.samples = site->amount.count;
        g_array_append_val(is_suspended ? awaits : others, row);
        if (is_suspended)
            g_array_append_vals(
                sites,
                &(struct site_row){key.pid,
                                   key.stack,
                                   name_table_type(report->names, NO_TYPE),
                                   {.count = row.samples, .ns = row.ns},
                                   .labels = site_labels_of(report->recording, key)},
                1);
    }
    join(awaits, by_name);
    join(others, by_name);

    const struct site_tables *stacks = site_tables_new(report->arena, sites, report->names);

    report_add_stacks(report, await_metrics, stacks);
    report_add_table(report, &awaits_table, awaits);
    report_add_table(report, &request_lines_table, others);
    report_add_listing(report, &by_await, awaits, total_ns);
    report_add_listing(report, &by_line, running_in(report, others), total_ns);
    report_add_listing(report, &by_stack, stacks->sites, total_ns);
}

static void place(struct breakdown *breakdown, struct site_key key)
{
    static const struct placing awaits = {"awaits",
                                          {{"wait_ns", FACT_NS}, {"samples", FACT_COUNT}}};
    static const struct placing queued = {"awaits", {{"queued_ns", FACT_NS}}};
    static const struct placing lines = {"request-lines",
                                         {{"ns", FACT_NS}, {"samples", FACT_COUNT}}};

    if (!has_place(key) || is_of_await(key) == !breakdown->type->metrics[0])
        return;

    struct time_row row = row_in(breakdown->report, key.stack);

    row.route = route_name(breakdown->report->recording, key);
    row.part = part_name(key.detail);
    breakdown_keep(breakdown, NULL, 0);
    breakdown_place(breakdown, is_of_await(key) ? &awaits : &lines, row);
    if (key.detail == PART_QUEUED)
        breakdown_place(breakdown, &queued, row);
}

void request_lines_break_down(const struct requests *requests, struct report *report)
{
    static const struct breakdown_type types[] = {
        {"awaits", BY_WORK, place, {"await"}, RULE_OF_ROUTES},
        {"request-lines", BY_WORK, place, .rule = RULE_OF_ROUTES}};

    for (size_t i = 0; i < G_N_ELEMENTS(types); i++)
        report_break_down(report, &types[i], requests->time_facts, NULL);
}

static struct time_row row_of_request(struct report *report, const struct route *route,
                                      const struct slow_request *slow)
{
    const struct event_request *request = &slow->request;
    struct time_row row = row_in(report, request->stack);

    row.route = route_name(report->recording, route->key);
    row.trace = report_text(report, "%s", slow->trace);
    row.part = part_name(request->part);
    row.ns = request->ns;
    row.time_ns = slow->time_ns;
    row.pid = route->key.pid;
    row.stack = request->stack;
    row.is_unfinished = request->is_unfinished;
    row.note =
        row.is_unfinished
            ? report_text(report, "A request for %s had not finished when the recording ended.",
                          row.route)
            : "";
    if (request->stack == STACK_EMPTY)
        row.method = "";
    row.place = *row.place ? row.place : row.method;
    return row;
}

void slowest_tabulate(const struct requests *requests, struct report *report)
{
    GArray *rows = ARENA_ROWS(report->arena, time_row),
           *listed = ARENA_ROWS(report->arena, time_row);
    g_autoptr(GHashTable) counts = g_hash_table_new(NULL, NULL); /* by route */

    FOR_EACH_KEY (struct route, route, requests->routes) {
        if (!filter_keeps_route(report->filter, route->key))
            continue;
        FOR_EACH_ROW (const struct slow_request, slow, route->slowest) {
            struct time_row row = row_of_request(report, route, slow);

            g_array_append_val(rows, row);
        }
    }
    rows_sort(rows, KEY(time_row, ns, LARGEST_FIRST), KEY(time_row, time_ns, SMALLEST_FIRST),
              KEY(time_row, route, ALPHABETICAL), KEY(time_row, pid, SMALLEST_FIRST));

    /* One slow route must not hide the others. */
    FOR_EACH_ROW (const struct time_row, row, rows) {
        guint count = GPOINTER_TO_UINT(g_hash_table_lookup(counts, row->route)) + 1;

        g_hash_table_insert(counts, (char *)row->route, GUINT_TO_POINTER(count));
        if (count <= LISTED_OF_A_ROUTE || rules_have_filter(report->rules, FILTER_ROUTE))
            g_array_append_vals(listed, row, 1);
    }
    report_add_table(report, &slowest_table, rows);
    report_add_listing(report, &by_request, listed, 0);
}
