/* The report for people: a screen or two. Names come last on a line, so none is ever cut. */
#include "format.h"
#include "human.h"

#include <allocbpf/units.h>

#define TYPES_WITH_STACKS 3
#define STACKS_OF_A_TYPE 2
#define FRAMES_OF_A_STACK 5

static const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

static uint64_t bytes_of(const struct report *report, const struct process_row *row)
{
    return allocation_tables_of_process(&report->alloc, row->pid).bytes;
}

static int compare_processes(const void *left, const void *right, void *report)
{
    uint64_t a = bytes_of(report, left), b = bytes_of(report, right);

    return (a < b) - (a > b);
}

static void write_processes(FILE *file, const struct report *report, unsigned top)
{
    const struct recording *recording = report->recording;
    g_autoptr(GArray) processes = g_array_copy(recording->processes);

    g_array_sort_with_data(processes, compare_processes, (void *)report);
    for (guint i = 0; i < MIN(processes->len, top); i++) {
        const struct process_row *row = &g_array_index(processes, struct process_row, i);

        fprintf(file, "%-12s %s (PID %u) on %s", i ? "" : "Process", row->name, row->pid,
                row->runtime);
        if (processes->len > 1)
            fprintf(file, ": %s", human_bytes((double)bytes_of(report, row)).text);
        fputc('\n', file);
    }
    if (processes->len > top)
        fprintf(file, "%-12s and %u more\n", "", processes->len - top);
    fprintf(file, "%-12s %s, %s", "Recorded", human_time(report->duration_ns).text,
            recording->settings.is_launch ? "launched" : "attached");
    if (recording->has_command_exit)
        fprintf(file, "; the command's exit code was %d", recording->command_exit);
    fprintf(file, "%s\n", recording->is_complete ? "" : "; the log is not complete");
}

static void write_sampling(FILE *file, const struct report *report)
{
    const struct event_progress *progress = &report->recording->progress;
    uint64_t samples = report->alloc.total.samples;

    fprintf(file, "%-12s %s sample%s in %s time slot%s; armed %.3g%% of the time", "Sampling",
            human_count(samples).text, plural(samples), human_count(progress->slots).text,
            plural(progress->slots),
            MIN(percent_of(progress->armed_ns, progress->watched_ns), 100));
    fprintf(file, " (--overhead %g)", report->recording->settings.overhead_percent);
    if (progress->lost)
        fprintf(file, "; %s lost", human_count(progress->lost).text);
    fputc('\n', file);
}

static void write_totals(FILE *file, const struct report *report)
{
    const struct amount *total = &report->alloc.total;
    double seconds = (double)report->duration_ns / (double)NS_PER_S;

    fprintf(file, "%-12s %s in about %s object%s", "Allocated",
            human_bytes((double)total->bytes).text, human_count(total->count).text,
            plural(total->count));
    if (report->duration_ns)
        fprintf(file, ", %s/s", human_bytes((double)total->bytes / seconds).text);
    fputc('\n', file);
}

static void write_collections(FILE *file, const struct report *report)
{
    const struct collection_tables *gc = &report->gc;
    const char *separator = " (";

    fprintf(file, "%-12s %s", "Collections", human_count(gc->collections->len).text);
    for (int generation = 0; generation < GENERATION_COUNT; generation++) {
        if (!gc->by_generation[generation])
            continue;
        fprintf(file, "%s%s of generation %d", separator,
                human_count(gc->by_generation[generation]).text, generation);
        separator = ", ";
    }
    fprintf(file, "%s\n", gc->collections->len ? ")" : "");
    if (gc->pauses)
        fprintf(file, "%-12s %s, %s in all (%.1f%% of the time), mean %s, longest %s\n", "Pauses",
                human_count(gc->pauses).text, human_time(gc->total_pause_ns).text,
                percent_of(gc->total_pause_ns, report->duration_ns),
                human_time(gc->total_pause_ns / gc->pauses).text,
                human_time(gc->longest_pause_ns).text);
}

static void write_heading(FILE *file, const char *title, const char *subject)
{
    fprintf(file, "\n%s\n%10s %7s %14s  %s\n", title, "bytes", "share", "objects", subject);
}

static void write_row(FILE *file, const struct report *report, struct amount amount,
                      const char *name)
{
    fprintf(file, "%10s %6.1f%% %14s  %s\n", human_bytes((double)amount.bytes).text,
            percent_of(amount.bytes, report->alloc.total.bytes), human_count(amount.count).text,
            name);
}

static void write_types(FILE *file, const struct report *report, unsigned top)
{
    const GArray *types = report->alloc.types;

    write_heading(file, "Types (estimated)", "type");
    for (guint i = 0; i < MIN(types->len, top); i++) {
        const struct type_row *row = &g_array_index(types, struct type_row, i);

        write_row(file, report, row->amount, row->name);
    }
}

static void write_methods(FILE *file, const struct report *report, unsigned top)
{
    const GArray *exclusive = report->alloc.methods;
    g_autoptr(GArray) inclusive = allocation_tables_inclusive(&report->alloc);

    write_heading(file, "Methods, exclusive: what each allocates itself", "method");
    for (guint i = 0; i < MIN(exclusive->len, top); i++) {
        const struct method_row *row = &g_array_index(exclusive, struct method_row, i);

        if (row->self.bytes)
            write_row(file, report, row->self, row->name);
    }
    write_heading(file, "Methods, inclusive: with all that each calls", "method");
    for (guint i = 0; i < MIN(inclusive->len, top); i++) {
        const struct method_row *row = &g_array_index(inclusive, struct method_row, i);

        write_row(file, report, row->total, row->name);
    }
}

static void write_stack(FILE *file, const struct report *report, const struct site_row *site)
{
    const char *frames[MAX_STACK_DEPTH];
    size_t depth = name_table_frames(report->names, site->stack, frames);
    size_t shown = depth > FRAMES_OF_A_STACK + 1 ? FRAMES_OF_A_STACK : depth;

    fprintf(file, "%10s %6.1f%%  %s", human_bytes((double)site->amount.bytes).text,
            percent_of(site->amount.bytes, report->alloc.total.bytes),
            depth ? frames[0] : NAME_UNKNOWN);
    if (report->recording->processes->len > 1)
        fprintf(file, ", in %s (%u)", report_process_name(report, site->pid), site->pid);
    fputc('\n', file);
    for (size_t i = 1; i < shown; i++)
        fprintf(file, "%22s%s\n", "", frames[i]);
    if (shown < depth)
        fprintf(file, "%22s... and %zu more frames\n", "", depth - shown);
}

static void write_stacks(FILE *file, const struct report *report, unsigned top)
{
    const struct allocation_tables *alloc = &report->alloc;

    for (guint t = 0; t < MIN(alloc->types->len, MIN(top, TYPES_WITH_STACKS)); t++) {
        const char *type = g_array_index(alloc->types, struct type_row, t).name;

        fprintf(file, "\nHeaviest stacks of %s\n", type);
        for (guint i = 0, shown = 0; i < alloc->sites->len && shown < STACKS_OF_A_TYPE; i++) {
            const struct site_row *site = &g_array_index(alloc->sites, struct site_row, i);

            if (site->type == type) {
                write_stack(file, report, site);
                shown++;
            }
        }
    }
}

static void write_text(FILE *file, const struct report *report,
                       const struct output_options *options)
{
    write_processes(file, report, (unsigned)options->top);
    write_sampling(file, report);
    write_totals(file, report);
    write_collections(file, report);
    for (guint i = 0; options->with_warnings && i < report->warnings->len; i++)
        fprintf(file, "%-12s %s\n", "Warning", (const char *)report->warnings->pdata[i]);
    if (!report->alloc.types->len)
        return;
    write_types(file, report, (unsigned)options->top);
    write_methods(file, report, (unsigned)options->top);
    write_stacks(file, report, (unsigned)options->top);
}

const struct format text_format = {"text", ".txt", write_text};
