#include "overview.h"

#include "filter_check.h"
#include "line_advice.h"
#include "printable.h"
#include "verdict.h"

#include <allocbpf/units.h>
#include <inttypes.h>

#define SHORT_RANGE_NS (10 * NS_PER_S)
#define OWN_COLUMNS 3 /* of the table of processes. Metrics add theirs */

struct process_sums {
    struct process_row process;
    uint64_t weight, values[MAX_COLUMNS - OWN_COLUMNS];
    const char *text;
};

// clang-format off
const struct table_type processes_table = {
    "processes", "processes", "Processes",
    {{"pid", "PID", UNIT_ID, FIELD(process_sums, process.pid)},
     {"name", "Name", UNIT_TEXT, FIELD(process_sums, process.name)},
     {"runtime", "Runtime", UNIT_TEXT, FIELD(process_sums, process.runtime)}}};

const struct table_type ignored_table = {
    "ignored", "ignored", "Ignored",
    {{"pattern", "Pattern", UNIT_TEXT, FIELD(ignored_row, pattern)},
     {"count", "Objects", UNIT_COUNT, FIELD(ignored_row, amount.count)},
     {"bytes", "Bytes", UNIT_BYTES, FIELD(ignored_row, amount.bytes)}},
    .weight = "bytes", .subject = "patterns", .advice = "add --ignore"};
// clang-format on

void overview_add_filters(struct report *report)
{
    const struct rules *rules = report->rules;
    g_autoptr(GString) line = g_string_new(NULL);

    if (rules->from_ns || rules->to_ns)
        g_string_append_printf(line, " %s from %s on", human_time(report->duration_ns).text,
                               !rules->from_ns       ? "the start"
                               : rules->from_wall_ns ? human_date(rules->from_wall_ns).text
                                                     : human_time(rules->from_ns).text);
    for (int kind = 0; kind < FILTER_COUNT; kind++) {
        for (guint i = 0; rules->filters[kind] && i < rules->filters[kind]->len; i++) {
            g_autofree char *pattern = printable(rules->filters[kind]->pdata[i]);

            g_string_append_printf(line, " %s %s", filter_options[kind], pattern);
        }
    }
    if (line->len)
        report_add_line(report, "Only", "%s", line->str + 1);
}

void overview_begin(struct report *report)
{
    const struct recording *recording = report->recording;
    const struct event_settings *settings = &recording->settings;
    const char *how = settings->is_launch ? "launched" : "attached";

    if (settings->is_from_mono || settings->is_whole_machine)
        how = settings->is_from_mono ? "by Mono's profiler" : "every process";
    if (settings->is_from_dump)
        report_add_line(report, "Recorded", "in a core dump");
    else
        report_add_line(report, "Recorded", "%s, %s",
                        human_time(report_elapsed_ns(report, recording->end_ns)).text, how);
    if (recording->has_command_exit)
        report_extend_line(report, "; the command's exit code was %d", recording->command_exit);
    if (!recording->is_complete)
        report_extend_line(report, "; the log is not complete");
    overview_add_filters(report);
}

static void add_up_processes(GArray *rows, GHashTable *by_key, const struct stacks *stacks,
                             size_t column)
{
    FOR_EACH_ROW (const struct site_row, site, stacks->tables->sites) {
        guint number = GPOINTER_TO_UINT(g_hash_table_lookup(by_key, GUINT_TO_POINTER(site->pid)));

        if (number)
            saturating_add(&g_array_index(rows, struct process_sums, number - 1).values[column],
                           site->amount.values[stacks->metric->value]);
    }
}

/* The last such column ranks them. */
static void describe_shares(struct report *report, GArray *rows, const struct stacks *stacks,
                            size_t column)
{
    const struct metric *metric = stacks->metric;

    for (guint i = 0; i < rows->len && report->recording->processes->len > 1; i++) {
        struct process_sums *row = row_at(rows, i);
        const char *before = report_text(report, "%s%s", row->text, column ? "," : ":");

        row->weight = row->values[column];
        row->text =
            metric->value == MEASURE_BYTES
                ? report_text(report, "%s %s", before, human_bytes((double)row->weight).text)
                : report_text(report, "%s %.1f%% of the %s", before,
                              percent_of(row->weight, stacks->tables->total.values[metric->value]),
                              metric->unit);
    }
}

/* Those that any process has. Returns how many columns there are then. */
static size_t add_home_columns(struct table_type *type, const GArray *processes)
{
    static const char *const titles[] = {"Container", "Pod", "Namespace", "Unit"};
    size_t count = OWN_COLUMNS;

    for (int label = 0; label < HOME_LABELS; label++) {
        bool is_known = false;

        FOR_EACH_ROW (const struct process_row, row, processes)
            is_known |= *row->home[label] != '\0';
        if (is_known)
            type->columns[count++] = (struct table_column){
                home_label_name(label), titles[label], UNIT_TEXT,
                offsetof(struct process_sums, process.home) + label * sizeof(char *),
                sizeof(char *)};
    }
    return count;
}

static const char *describe_process(const struct report *report, const struct process_row *row)
{
    const char *text = report_text(report, "%s (PID %u)%s%s", row->name, row->pid,
                                   *row->runtime ? " on " : "", row->runtime);

    for (const int *label = (int[]){HOME_POD, HOME_CONTAINER, HOME_UNIT, -1}; *label >= 0;
         label++) {
        if (*row->home[*label])
            return report_text(report, "%s in %s", text, row->home[*label]);
    }
    return text;
}

static void add_processes(struct report *report)
{
    struct table_type *type = ARENA_COPY(report->arena, processes_table);
    GArray *rows = ARENA_ROWS(report->arena, process_sums);
    g_autoptr(GHashTable) by_key = g_hash_table_new(NULL, NULL);
    size_t first_metric = add_home_columns(type, report->processes);

    FOR_EACH_ROW (const struct process_row, row, report->processes) {
        struct process_sums sums = {*row, .text = describe_process(report, row)};

        g_array_append_val(rows, sums);
        g_hash_table_insert(by_key, GUINT_TO_POINTER(row->key), GUINT_TO_POINTER(rows->len));
    }
    for (size_t i = 0, column = 0; i < report->stacks->len; i++) {
        const struct stacks *stacks = row_at(report->stacks, (guint)i);
        const struct metric *metric = stacks->metric;

        if (!metric->process_key)
            continue;
        type->columns[first_metric + column] = (struct table_column){
            metric->process_key, metric->process_label, unit_of_value(metric->value),
            offsetof(struct process_sums, values) + column * sizeof(uint64_t), sizeof(uint64_t)};
        type->weight = type->weight ? type->weight : metric->process_key;
        add_up_processes(rows, by_key, stacks, column);
        if (!i || stacks->tables != stacks[-1].tables) /* one figure for each analysis */
            describe_shares(report, rows, stacks, column);
        column++;
    }
    report_add_table(report, type, rows);

    g_autoptr(GArray) ranked = g_array_copy(rows);

    rows_sort(ranked, KEY(process_sums, weight, LARGEST_FIRST));
    for (guint i = 0; i < ranked->len; i++) {
        struct summary_line line = {i ? "" : "Process",
                                    g_array_index(ranked, struct process_sums, i).text};

        g_array_append_val(report->process_lines, line);
    }
}

static void add_ignored(struct report *report)
{
    const GArray *rows = filter_ignored(report->filter);

    if (rows->len)
        report_add_table(report, &ignored_table, rows);
    for (guint i = 0; i < rows->len; i++) {
        const struct ignored_row *row = row_at(rows, i);

        report_add_line(report, i ? "" : "Ignored", "%s, %s by %s",
                        human_counted(row->amount.count, "object").text,
                        human_counted(row->amount.bytes, "byte").text, row->pattern);
    }
}

static void warn_of_the_log(struct report *report, struct filter_check filters)
{
    const struct recording *recording = report->recording;
    const struct rules *rules = report->rules;
    uint64_t lost = recording->progress.lost;

    for (guint i = 0; i < recording->warnings->len; i++)
        report_warn(report, "%s", (const char *)recording->warnings->pdata[i]);
    filter_check_warn(filters, report->warnings);
    if (rules->from_ns && !report->duration_ns)
        report_warn(report, "the recording ends before --from.");
    else if ((rules->from_ns || rules->to_ns) && report->is_sampled &&
             report->duration_ns < SHORT_RANGE_NS)
        report_warn(report, "sampled allocations are settled about once a second, so either end of "
                            "this range can be off by that much.");
    if (!recording->is_complete && !recording->is_damaged)
        report_warn(report, "the log is still being written, or was cut short. This is what it "
                            "holds so far.");
    if (lost && recording->settings.is_from_mono)
        report_warn(report, "the log says that %" PRIu64 " events were lost.", lost);
    else if (lost)
        report_warn(report, "%" PRIu64 " records were lost, as allocbpf fell behind. %s", lost,
                    report->effect_of_loss ? report->effect_of_loss : "Give it more CPU.");
}

void overview_end(struct report *report, const struct loaded *loaded)
{
    struct filter_check filters = {report->recording, report->filter, loaded};
    gsize count = 0;
    g_autofree void **of_analyses = g_ptr_array_steal(report->warnings, &count);

    warn_of_the_log(report, filters);
    for (gsize i = 0; i < count; i++)
        g_ptr_array_add(report->warnings, of_analyses[i]);
    line_advice_add(report);
    add_ignored(report);
    add_processes(report);
    verdict_add(report, filters);
}
