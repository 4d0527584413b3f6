/* The report for people: a screen or two. Names come last on a line, so none is ever cut. */
#include "printable.h"
#include "text_sections.h"

#define FRAMES_OF_A_STACK 5

void text_frames(FILE *file, const struct report *report, const struct site_row *site)
{
    const char *frames[MAX_STACK_DEPTH];
    size_t depth = name_table_frames(report->names, site->stack, frames);
    size_t shown = depth > FRAMES_OF_A_STACK + 1 ? FRAMES_OF_A_STACK : depth;

    fputs(depth ? frames[0] : NAME_UNKNOWN, file);
    if (report->recording->processes->len > 1)
        fprintf(file, ", in %s", recording_process(report->recording, site->pid)->label);
    fputc('\n', file);
    for (size_t i = 1; i < shown; i++)
        fprintf(file, "%22s%s\n", "", frames[i]);
    if (shown < depth)
        fprintf(file, "%22s... and %zu more frames\n", "", depth - shown);
}

void text_sites(FILE *file, const struct report *report, const char *title,
                const struct site_tables *tables, unsigned top)
{
    bool has_bytes = tables->total.bytes;

    if (tables->sites->len)
        fprintf(file, "\n%s\n%10s %7s  type and stack\n", title, has_bytes ? "bytes" : "count",
                "share");
    for (guint i = 0; i < MIN(tables->sites->len, text_stack_rows(top)); i++) {
        const struct site_row *site = &g_array_index(tables->sites, struct site_row, i);
        struct amount amount = site->amount;

        if (has_bytes)
            fprintf(file, "%10s %6.1f%%  %s of %s\n", human_bytes((double)amount.bytes).text,
                    percent_of(amount.bytes, tables->total.bytes), human_count(amount.count).text,
                    site->type);
        else
            fprintf(file, "%10s %6.1f%%  %s\n", human_count(amount.count).text,
                    percent_of(amount.count, tables->total.count), site->type);
        fprintf(file, "%20s", "");
        text_frames(file, report, site);
    }
}

/* What processes are ranked by. */
static uint64_t weight_of(const struct report *report, const struct process_row *row)
{
    return report->has_cpu ? site_tables_of_process(&report->cpu, row->key).count
                           : site_tables_of_process(&report->alloc, row->key).bytes;
}

static int compare_processes(const void *left, const void *right, void *report)
{
    uint64_t a = weight_of(report, left), b = weight_of(report, right);

    return (a < b) - (a > b);
}

static void write_process(FILE *file, const struct report *report, const struct process_row *row)
{
    bool is_one_of_many = report->recording->processes->len > 1;

    fprintf(file, "%s (PID %u)%s%s", row->name, row->pid, *row->runtime ? " on " : "",
            row->runtime);
    if (is_one_of_many && report->has_cpu)
        fprintf(file, ": %.1f%% of the samples",
                percent_of(weight_of(report, row), report->cpu.total.count));
    if (is_one_of_many && report->has_alloc)
        fprintf(file, "%s %s", report->has_cpu ? "," : ":",
                human_bytes((double)site_tables_of_process(&report->alloc, row->key).bytes).text);
    fputc('\n', file);
}

static void write_processes(FILE *file, const struct report *report, unsigned top)
{
    g_autoptr(GArray) processes = g_array_copy(report->processes);

    g_array_sort_with_data(processes, compare_processes, (void *)report);
    for (guint i = 0; i < MIN(processes->len, top); i++) {
        fprintf(file, "%-12s ", i ? "" : "Process");
        write_process(file, report, &g_array_index(processes, struct process_row, i));
    }
    if (processes->len > top)
        fprintf(file, "%-12s and %u more\n", "", processes->len - top);
}

static void write_recording(FILE *file, const struct report *report)
{
    const struct recording *recording = report->recording;
    const struct event_settings *settings = &recording->settings;
    const char *how = settings->is_launch ? "launched" : "attached";

    if (settings->is_from_mono || settings->is_whole_machine)
        how = settings->is_from_mono ? "by Mono's profiler" : "every process";
    fprintf(file, "%-12s %s, %s", "Recorded",
            human_time(report_elapsed_ns(report, recording->end_ns)).text, how);
    if (recording->has_command_exit)
        fprintf(file, "; the command's exit code was %d", recording->command_exit);
    fprintf(file, "%s\n", recording->is_complete ? "" : "; the log is not complete");
}

void text_filters(FILE *file, const struct report *report)
{
    const struct rules *rules = report->rules;
    g_autoptr(GString) line = g_string_new(NULL);

    if (rules->from_ns || rules->to_ns)
        g_string_append_printf(line, " %s from %s on", human_time(report->duration_ns).text,
                               rules->from_ns ? human_time(rules->from_ns).text : "the start");
    for (int filter = 0; filter < FILTER_COUNT; filter++) {
        for (guint i = 0; rules->filters[filter] && i < rules->filters[filter]->len; i++) {
            g_autofree char *pattern = printable(rules->filters[filter]->pdata[i]);

            g_string_append_printf(line, " %s %s", filter_options[filter], pattern);
        }
    }
    if (line->len)
        fprintf(file, "%-12s%s\n", "Only", line->str);
}

void text_warnings(FILE *file, const GPtrArray *warnings)
{
    for (guint i = 0; i < warnings->len; i++)
        fprintf(file, "%-12s %s\n", "Warning", (const char *)warnings->pdata[i]);
}

void text_summary(FILE *file, const struct report *report, unsigned top)
{
    write_processes(file, report, top);
    write_recording(file, report);
    text_filters(file, report);
    text_alloc_summary(file, report);
    if (report->modes & MODE_LIFETIME)
        text_lifetimes_summary(file, report);
    if (report->has_gc)
        text_gc_summary(file, report);
    if (report->modes & MODE_SNAPSHOT)
        text_heap_summary(file, report);
    text_calls_summary(file, report);
    text_threads_summary(file, report);
    text_runtime_summary(file, report);
    text_windows_summary(file, report);
    if (report->has_cpu)
        text_cpu_summary(file, report);
}

static void write_text(FILE *file, const struct report *report,
                       const struct output_options *options)
{
    unsigned top = (unsigned)options->top;

    text_summary(file, report, top);
    if (options->with_warnings)
        text_warnings(file, report->warnings);
    text_alloc_tables(file, report, top);
    text_lifetimes_tables(file, report, top);
    text_heap_tables(file, report, top);
    text_gc_tables(file, report, top);
    text_calls_tables(file, report, top);
    text_threads_tables(file, report, top);
    text_runtime_tables(file, report, top);
    text_windows_table(file, report, top);
    text_cpu_tables(file, report, top);
    text_limits(file, report, top);
}

const struct format text_format = {"text",     {".txt"},  "tables for people",
                                   write_text, text_diff, SPELLING_SOURCE};
