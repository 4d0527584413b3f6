#include "jit.h"

#include "analysis.h"

// clang-format off
const struct table_type jit_table = {
    "jit", "jit", "Compiled",
    {{"name", "Method", UNIT_TEXT, FIELD(method_row, name)},
     {"ns", "Time", UNIT_NS, FIELD(method_row, self.ns)},
     {"count", "Compilations", UNIT_COUNT, FIELD(method_row, self.count)}},
    .is_in_diff = true};

static const struct compared compared[] = {{"ns", MEASURE_NS}, {"count", MEASURE_COUNT}, {0}};

static const struct diff_type diff = {
    .title = "JIT", .path = "jit", .methods_path = "jit.methods", .methods = compared, .table = "jit",
    .sums = {{"ns", MEASURE_NS, .label = "JIT"}, {"count", MEASURE_COUNT}},
    .scaling = SCALING_NONE, .is_by_chance = true};

static const struct listing by_method = {
    "Methods that took longest to compile", &jit_table, {{"ns", "time"}, {"count", "times"}},
    .heading = "method", .subject = "{name}"};
// clang-format on

static void consume(void *sites, const struct event *event)
{
    sites_add_event(sites, event, (struct amount){.count = 1, .ns = event->jit.ns});
}

static void tabulate(void *sites, struct report *report)
{
    const struct site_tables *jit = report_tabulate(report, sites);

    report_add_line(report, "JIT", "%s of %s", human_counted(jit->total.count, "compilation").text,
                    human_counted(jit->methods->len, "method").text);
    report_add_table(report, &jit_table, jit->methods);
    report_add_comparable(report, &diff, jit, false);
    if (!jit->total.ns) /* Mono's logs have no times */
        return;
    report_extend_line(report, ": %s in all", human_time(jit->total.ns).text);
    report_add_listing(report, &by_method, jit->methods, jit->total.ns);
}

const struct analysis jit_analysis = {
    .modes = MODE_JIT,
    .subject = "compilations",
    .kinds = KIND(EVENT_JIT),
    .consume = consume,
    .tabulate = tabulate,
    .tables = {&jit_table},
};
