#include "jit.h"

#include "analysis.h"

#include <allocbpf/units.h>

// clang-format off
const struct table_type jit_table = {
    "jit", "jit", "Compiled",
    {{"name", "Method", UNIT_TEXT, FIELD(method_row, name)},
     {"ns", "Time", UNIT_NS, FIELD(method_row, self.ns)},
     {"count", "Compilations", UNIT_COUNT, FIELD(method_row, self.count)}},
    .is_in_diff = true,
    .finding = {"{name} took longest to compile: {ns}.", 50 * NS_PER_MS}, .weight = "ns"};

static const struct compared compared[] = {{"ns", MEASURE_NS}, {"count", MEASURE_COUNT}, {0}};

static const struct diff_type diff = {
    .title = "JIT", .path = "jit", .methods_path = "jit.methods", .methods = compared, .table = "jit",
    .sums = {{"ns", MEASURE_NS, .label = "JIT"}, {"count", MEASURE_COUNT}},
    .scaling = SCALING_NONE, .is_by_chance = true};

static const struct listing by_method = {
    "Methods that took longest to compile", &jit_table, {{"ns", "time"}, {"count", "times"}},
    .heading = "method", .subject = "{name}"};
// clang-format on

static void consume(void *sums, const struct event *event)
{
    site_sums_add(sums, event, (struct amount){.count = 1, .ns = event->jit.ns});
}

static void tabulate(void *sums, struct report *report)
{
    const struct site_tables *jit = report_tabulate(report, ((struct site_sums *)sums)->sites);

    report_add_line(report, "JIT", "%s of %s", human_counted(jit->total.count, "compilation").text,
                    human_counted(jit->methods->len, "method").text);
    report_add_table(report, &jit_table, jit->methods);
    report_add_comparable(report, &diff, jit, false);
    if (!jit->total.ns) /* Mono's logs have no times */
        return;
    report_extend_line(report, ": %s in all", human_time(jit->total.ns).text);
    report_add_listing(report, &by_method, jit->methods, jit->total.ns);
}

static void place(struct breakdown *breakdown, G_GNUC_UNUSED struct site_key key)
{
    static const struct placing methods = {"jit", {{"ns", FACT_NS}, {"count", FACT_COUNT}}};

    breakdown_keep(breakdown, NULL, 0);
    breakdown_place_method(breakdown, &methods);
}

static void break_down(void *sums, struct report *report)
{
    static const struct breakdown_type type = {"jit", BY_WORK, place};

    report_break_down(report, &type, ((struct site_sums *)sums)->facts, NULL);
}

const struct analysis jit_analysis = {
    .modes = MODE_JIT,
    .subject = "compilations",
    .view = "JIT",
    .kinds = KIND(EVENT_JIT),
    .consume = consume,
    .tabulate = tabulate,
    .break_down = break_down,
    .tables = {&jit_table},
};
