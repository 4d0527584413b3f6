/* --stat: CPU samples by line, thread, method and stack. */
#include "analysis.h"
#include "line_rows.h"
#include "runtime_time.h"

#include <allocbpf/units.h>

#define HEAVIEST_STACKS 3

struct cpu {
    struct recording *recording;
    struct sites *sites;
    struct sites *threads; /* with stacks only if a filter asks about them */
    struct facts *facts;
    uint64_t samples; /* whatever the filter keeps */
};

struct thread_row {
    uint32_t pid, tid, naming;
    const char *name;
    uint64_t samples;
    struct bounds bounds;
};

// clang-format off
static const struct table_type cpu_table = {
    "cpu", "cpu.methods", "CPU by method",
    {{"name", "Method", UNIT_METHOD, FIELD(method_row, name)},
     {"self", "Own samples", UNIT_COUNT, FIELD(method_row, self.count)},
     {"total", "With callees", UNIT_COUNT, FIELD(method_row, total.count), NO_TOTAL},
     BOUNDS("self", UNIT_COUNT, method_row, self_bounds.count),
     BOUNDS("total", UNIT_COUNT, method_row, total_bounds.count)},
    .metric = "cpu", .is_in_diff = true, .weight = "self"};

static const struct table_type threads_table = {
    "threads", "cpu.threads", "CPU by thread",
    {{"pid", "PID", UNIT_PROCESS, FIELD(thread_row, pid)},
     {"tid", "Thread", UNIT_ID, FIELD(thread_row, tid)},
     {"name", "Name", UNIT_TEXT, FIELD(thread_row, name)},
     {"samples", "Samples", UNIT_COUNT, FIELD(thread_row, samples)},
     BOUNDS("samples", UNIT_COUNT, thread_row, bounds.count),
     {"naming", NULL, UNIT_ID, FIELD(thread_row, naming)}},
    .weight = "samples", .keys = {"naming"}};

static const struct table_type lines_table = {
    "lines", "cpu.lines", "CPU by line",
    {{"method", "Method", UNIT_METHOD, FIELD(line_row, method)},
     {"file", "File", UNIT_FILE, FIELD(line_row, source.file)},
     {"line", "Line", UNIT_LINE, FIELD(line_row, source.line)},
     {"samples", "Samples", UNIT_COUNT, FIELD(line_row, amount.count)},
     BOUNDS("samples", UNIT_COUNT, line_row, bounds.count),
     LINE_COLUMNS},
    .metric = "cpu", .has_source = true, .is_leading = true, .weight = "samples",
    .keys = {"line", "method", "file"},
    .finding = {"{method}{place} takes {share} of the CPU samples.", 20, true}, .notes = {"note"}};

static const struct listing by_line = {
    "CPU by line, with the library code that each calls", &lines_table, {{"samples", "samples"}},
    .names = {{"place", "line"}, {"shown", "method"}}};

static const struct listing by_thread = {
    "CPU by thread", &threads_table, {{"samples", "samples"}}, .heading = "thread",
    .subject = "{name} ({tid})"};

static const struct listing exclusive = {
    "CPU by method, exclusive: in its own code", &cpu_table, {{"self", "samples"}},
    .heading = "method", .subject = "{name}", .is_ranked = true};

static const struct listing inclusive = {
    "CPU by method, inclusive: with all that each calls", &cpu_table, {{"total", "samples"}},
    .heading = "method", .subject = "{name}", .is_ranked = true};

static const struct listing by_stack = {
    "Heaviest stacks on the CPU", &sites_table, {{"count", "samples"}}, .heading = "stack",
    .lines = "stack", .most_rows = HEAVIEST_STACKS};
// clang-format on

static void explain_diff(struct report *diff)
{
    int old_hz = diff->sides[SIDE_OLD]->recording->settings.cpu_hz;
    int new_hz = diff->sides[SIDE_NEW]->recording->settings.cpu_hz;

    if (old_hz != new_hz)
        report_warn(
            diff,
            "the old log has %d samples a second and the new one %d, so their counts do not "
            "compare. Record both with one -F.",
            old_hz, new_hz);
}

static const struct compared compared[] = {
    {"self", MEASURE_COUNT}, {"total", MEASURE_COUNT, true}, {0}};

// clang-format off
static const struct diff_type diff = {
    .title = "CPU", .least_error = 0.05, .path = "cpu", .methods_path = "cpu.methods",
    .sums = {{"samples", MEASURE_COUNT, .label = "CPU samples"}}, .methods = compared,
    .table = "cpu", .listing = {"Methods", "samples", MEASURE_COUNT}, .explain = explain_diff};

static const struct metric metrics[] = {
    {.name = "cpu", .title = "CPU samples", .unit = "samples", .value = MEASURE_COUNT,
     .table = "cpu", .methods = "cpu", .diff = &diff, .verb = "On the CPU",
     .pprof = {"samples", "cpu", "cpu", MEASURE_CPU_NS}, .process_key = "cpu_samples",
     .process_label = "CPU samples", .is_clocked = true},
    {0}};
// clang-format on

static void init(void *state)
{
    struct cpu *cpu = state;

    cpu->sites = sites_new(cpu->recording);
    cpu->threads = sites_new(cpu->recording);
    cpu->facts = facts_new(cpu->recording);
}

static void consume(void *state, const struct event *event)
{
    struct cpu *cpu = state;
    struct recording *recording = cpu->recording;
    struct event sample = *event;

    if (!recording_keeps_time(recording, event->time_ns))
        return;
    cpu->samples++;
    sample.tid = threads_naming_of(recording->threads, event);
    sites_add(cpu->sites, site_key_of(recording, &sample), (struct amount){.count = 1});
    facts_add(cpu->facts, &sample, 0, (struct amount){.count = 1});
    if (!rules_have_filter(recording->rules, FILTER_METHOD))
        sample.cpu_stack = STACK_EMPTY;
    sites_add(cpu->threads, site_key_with_thread(recording, &sample), (struct amount){.count = 1});
}

static void add_thread(void *sum, const void *more)
{
    ((struct thread_row *)sum)->samples += ((const struct thread_row *)more)->samples;
}

static GArray *tabulate_threads(const struct cpu *cpu, struct report *report)
{
    const struct threads *threads = cpu->recording->threads;
    GArray *rows = ARENA_ROWS(report->arena, thread_row);

    FOR_EACH_KEY (struct site, site, cpu->threads->set) {
        uint32_t pid = site->key.pid, naming = site_key_tid(cpu->recording, site->key);
        struct thread_row row = {pid, threads_real_id(threads, naming), naming,
                                 threads_name(threads, pid, naming), site->amount.count};

        if (filter_keeps(report->filter, site->key))
            g_array_append_val(rows, row);
    }
    rows_join(rows, rows_compare, ORDER(KEY(thread_row, naming, SMALLEST_FIRST)), add_thread);
    rows_sort(rows, KEY(thread_row, samples, LARGEST_FIRST), KEY(thread_row, tid, SMALLEST_FIRST),
              KEY(thread_row, pid, SMALLEST_FIRST), KEY(thread_row, name, ALPHABETICAL));
    return rows;
}

static void tabulate(void *state, struct report *report)
{
    struct site_tables *cpu = report_tabulate(report, ((struct cpu *)state)->sites);
    GArray *threads = tabulate_threads(state, report);
    uint64_t samples = cpu->total.count;
    int hz = report->recording->settings.cpu_hz;
    double seconds = (double)samples / MAX(hz, 1);

    /* One core's ticks, or if more were busy all that were sampled. */
    uint64_t ticks = MAX(((struct cpu *)state)->samples,
                         (uint64_t)MIN((double)report->duration_ns / NS_PER_S * hz, 9e18));
    const GArray *lines = line_rows_of_ticks(report, ((struct cpu *)state)->sites, ticks);

    site_tables_bound_ticks(cpu, ticks);
    FOR_EACH_ROW (struct thread_row, row, threads)
        row->bounds = bounds_of_ticks(row->samples, ticks);
    report_add_line(report, "CPU", "%s at %d Hz: %.2f s", human_counted(samples, "sample").text, hz,
                    seconds);
    if (report->duration_ns)
        report_extend_line(report, ", or %.2f cores",
                           seconds * (double)NS_PER_S / (double)report->duration_ns);
    if (!report->effect_of_loss)
        report->effect_of_loss = "Lower the rate with -F.";
    report_add_figure(report, "cpu.samples", UNIT_COUNT, samples);
    report_add_bounds(report, "cpu.samples", UNIT_COUNT, cpu->total_bounds.count_low,
                      cpu->total_bounds.count_high);
    report_add_figure(report, "cpu.hz", UNIT_COUNT, (uint64_t)hz);
    report_add_stacks(report, metrics, cpu);
    report_add_table(report, &cpu_table, cpu->methods);
    report_add_table(report, &threads_table, threads);
    report_add_table(report, &lines_table, lines);
    report_add_listing(report, &by_line, lines, samples);
    runtime_time_tabulate(report, ((struct cpu *)state)->sites, ticks);
    report_add_listing(report, &by_thread, threads, samples);
    report_add_listing(report, &exclusive, cpu->methods, samples);
    report_add_listing(report, &inclusive, cpu->methods, samples);
    report_add_listing(report, &by_stack, cpu->sites, samples);
}

static void place(struct breakdown *breakdown, struct site_key key)
{
    static const struct placing methods = {"cpu",
                                           {{"self", FACT_COUNT}, {"total", FACT_COUNT, true}}};
    static const struct placing threads = {"threads", {{"samples", FACT_COUNT}}};
    static const struct placing lines = {"lines", {{"samples", FACT_COUNT}}};
    struct line_row line = line_row_at(breakdown->report, key, false);
    struct thread_row thread = {.naming = site_key_tid(breakdown->report->recording, key)};

    breakdown_keep(breakdown, NULL, 0);
    breakdown_place_method(breakdown, &methods);
    breakdown_place(breakdown, &threads, thread);
    breakdown_place(breakdown, &lines, line);
    runtime_time_place(breakdown, key);
}

static void break_down(void *state, struct report *report)
{
    static const struct breakdown_type type = {
        "cpu", BY_WORK, place, {"cpu"}, .error = ERROR_TICKS};

    report_break_down(report, &type, ((struct cpu *)state)->facts, NULL);
}

static void watch(void *state, struct live_summary *live)
{
    struct live_row total = live_summary_rank(live, "Method on the CPU", "samples",
                                              ((struct cpu *)state)->sites, false);
    double cores = total.count_rate / MAX(live->recording->settings.cpu_hz, 1);

    g_string_append_printf(live->lines, "CPU        %.2f cores; %s samples so far\n", cores,
                           human_count(total.amount.count).text);
    g_string_append_printf(live->gist, "  %.2f cores", cores);
}

const struct analysis cpu_analysis = {
    .modes = MODE_CPU,
    .subject = "CPU samples",
    .view = "CPU",
    .kinds = KIND(EVENT_CPU),
    .size = sizeof(struct cpu),
    .init = init,
    .consume = consume,
    .tabulate = tabulate,
    .break_down = break_down,
    .watch = watch,
    .tables = {&cpu_table, &threads_table, &lines_table, &runtime_time_table},
    .metrics = metrics,
};
