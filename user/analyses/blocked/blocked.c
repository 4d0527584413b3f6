/* Blocked time by method and line, without idle threads. */
#include "analysis.h"
#include "blocked_time.h"

#include <allocbpf/units.h>

struct blocked {
    struct recording *recording;
    GHashTable *time;
    struct facts *counted, *polls;
};

// clang-format off
#define BLOCKING_COLUMNS \
    {"method", "Method", UNIT_METHOD, FIELD(line_row, method)}, \
    {"file", "File", UNIT_FILE, FIELD(line_row, source.file)}, \
    {"line", "Line", UNIT_LINE, FIELD(line_row, source.line)}, \
    {"reason", "Reason", UNIT_WORD, FIELD(line_row, type)}, \
    {"thread", "Thread", UNIT_WORD, FIELD(blocked_line, thread)}, \
    {"route", "Route", UNIT_TEXT, FIELD(blocked_line, route), MODE_REQUESTS, true}, \
    {"blocked_ns", "Blocked", UNIT_NS, FIELD(line_row, amount.ns)}, \
    LINE_COLUMNS

#define BLOCKING_KEYS .keys = {"line", "method", "file", "reason", "thread"}

static const struct table_type lines_table = {
    "blocking", "blocked.lines", "Blocked by line", {BLOCKING_COLUMNS},
    .metric = "blocked", .has_source = true, .weight = "blocked_ns", .is_in_order = true,
    .finding = {"Threads were blocked for {blocked_ns} in {method}{place}: {reason}.", 2 * NS_PER_S,
                true},
    BLOCKING_KEYS, .notes = {"note"}};

static const struct table_type parked_table = {
    "parked", "blocked.parked", "Parked threads", {BLOCKING_COLUMNS},
    .has_source = true, .weight = "blocked_ns", BLOCKING_KEYS, .notes = {"note"},
    .caveat = "Those that were parked for the whole recording"};

static const struct table_type methods_table = {
    "blocking-methods", "blocked.methods", "Blocked by method",
    {{"name", "Method", UNIT_METHOD, FIELD(method_row, name)},
     {"self_ns", "Own time", UNIT_NS, FIELD(method_row, self.ns)},
     {"total_ns", "With callees", UNIT_NS, FIELD(method_row, total.ns), NO_TOTAL}},
    .metric = "blocked", .weight = "self_ns"};

#define BY_LINE(...) {{"blocked_ns", "blocked"}}, \
    {{"reason", "reason"}, {"place", "line"}, {"shown", "method"}, __VA_ARGS__}
#define POOL_TITLE "Blocked in requests and on the thread pool"

static const struct listing by_line[THREAD_GROUPS] = {
    [GROUP_POOL] = {POOL_TITLE, &lines_table, BY_LINE({0})},
    [GROUP_DEDICATED] = {"Blocked on dedicated threads", &lines_table, BY_LINE({0})},
    [GROUP_PARKED] = {"Threads in one wait all the time, left out as idle", &parked_table,
                      BY_LINE({0}), .most_rows = 3, .counts_rest = true}};

static const struct listing with_routes = {POOL_TITLE, &lines_table, BY_LINE({"route", "route"}),
                                           .is_foremost = true};

static const struct listing by_stack = {
    "Where managed code was blocked longest", &sites_table, {{"ns", "time"}},
    .heading = "reason and stack", .subject = "{type}", .lines = "stack"};

static const struct compared reasons[] = {{"blocked_ns", MEASURE_NS}, {0}};
static const struct compared methods[] = {
    {"self_ns", MEASURE_NS}, {"total_ns", MEASURE_NS, true}, {0}};

static const struct diff_type diff = {
    .title = "Blocked time", .path = "blocked", .types_path = "blocked.reasons",
    .methods_path = "blocked.methods", .sums = {{"blocked_ns", MEASURE_NS, .label = "Blocked"}},
    .types = reasons, .methods = methods};

static const struct metric metrics[] = {
    {.name = "blocked", .title = "Time blocked", .unit = "ns", .value = MEASURE_NS,
     .table = "blocking", .methods = "blocking-methods", .diff = &diff, .verb = "Blocked",
     .origin = "Blocked in", .deed = "blocked by",
     .pprof = {"waits", "waits", "blocked", MEASURE_NS}},
    {0}};
// clang-format on

static void init(void *state)
{
    struct blocked *blocked = state;

    blocked->time = blocked_time_new(blocked->recording);
    blocked->counted = facts_new(blocked->recording);
    blocked->polls = facts_new(blocked->recording);
}

static void consume(void *state, const struct event *event)
{
    const struct blocked *blocked = state;
    const struct recording *recording = blocked->recording;
    uint64_t time_ns = event->time_ns, ns = event->span.ns;
    bool counts = blocked_time_counts(recording, event);

    blocked_time_add(blocked->time, recording, event);
    if (recording->keeps_facts &&
        (counts || (event->kind == EVENT_BLOCKED && span_is_blocked(&event->span))) &&
        recording_clip(recording, &time_ns, &ns) && ns)
        facts_spread(counts ? blocked->counted : blocked->polls,
                     fact_key_of(recording, event, event->span.state), time_ns, ns,
                     fact_of((struct amount){.ns = ns}));
}

static void add_summary(struct report *report, const struct site_tables *tables)
{
    report_add_line(report, "Blocked", "%s in all, without idle threads",
                    human_time(tables->total.ns).text);
    for (guint i = 0; i < MIN(tables->types->len, 3); i++) {
        const struct type_row *row = row_at(tables->types, i);

        if (row->amount.ns >= tables->total.ns / 100)
            report_extend_line(report, "%s %s %.0f%%", i ? "," : ":", row->name,
                               percent_of(row->amount.ns, tables->total.ns));
    }
    report_add_figure(report, "blocked.blocked_ns", UNIT_NS, tables->total.ns);
}

/* The pool's slightest would crowd out the others. */
static void list_stacks(struct report *report, const struct blocked_rows *groups, uint64_t whole_ns)
{
    GArray *listed = ARENA_ROWS(report->arena, site_row);

    for (int group = GROUP_POOL; group <= GROUP_DEDICATED; group++) {
        site_rows_join(groups[group].sites, report->names);
        FOR_EACH_ROW (const struct site_row, row, groups[group].sites)
            if (group != GROUP_POOL || row->amount.ns >= whole_ns / 1000)
                g_array_append_vals(listed, row, 1);
    }
    report_add_listing(report, &by_stack, listed, 0);
}

/* The pool's rows come first, since a background loop that sleeps outweighs most handlers. */
static void tabulate(void *state, struct report *report)
{
    const struct blocked *blocked = state;
    const struct metric *default_metric = report->metric;
    struct blocked_rows groups[THREAD_GROUPS];
    GArray *lines = ARENA_ROWS(report->arena, blocked_line);
    GArray *sites = ROWS_OF(site_row);

    blocked_time_tabulate(blocked->time, report, groups);
    for (int group = GROUP_POOL; group <= GROUP_DEDICATED; group++) {
        g_array_append_vals(lines, groups[group].lines->data, groups[group].lines->len);
        g_array_append_vals(sites, groups[group].sites->data, groups[group].sites->len);
    }

    const struct site_tables *tables = site_tables_new(report->arena, sites, report->names);

    add_summary(report, tables);
    report_add_stacks(report, metrics, tables);
    report->metric = default_metric; /* the timeline's default table is that of its threads */
    report_add_table(report, &lines_table, lines);
    report_add_table(report, &methods_table, tables->methods);
    report_add_table(report, &parked_table, groups[GROUP_PARKED].lines);
    for (int group = 0; group < THREAD_GROUPS; group++)
        report_add_listing(report,
                           group == GROUP_POOL && report->modes & MODE_REQUESTS ? &with_routes
                                                                                : &by_line[group],
                           groups[group].lines, group == GROUP_PARKED ? 0 : groups[group].ns);
    if (report->modes & MODE_TIMELINE)
        list_stacks(report, groups, tables->total.ns);
}

static void break_down(void *state, struct report *report)
{
    const struct blocked *blocked = state;

    blocked_time_break_down(blocked->time, report, blocked->counted, blocked->polls);
}

const struct analysis blocked_analysis = {
    .modes = MODE_REQUESTS | MODE_TIMELINE,
    .subject = "blocked time",
    .view = "Blocking",
    .kinds = BLOCKED_EVENTS,
    .size = sizeof(struct blocked),
    .init = init,
    .consume = consume,
    .tabulate = tabulate,
    .break_down = break_down,
    .tables = {&lines_table, &methods_table, &parked_table},
    .metrics = metrics,
};
