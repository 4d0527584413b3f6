#include "text_sections.h"

#include <allocbpf/units.h>

#define TYPES_WITH_STACKS 3
#define STACKS_OF_A_TYPE 2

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

    fprintf(file, "%-12s %s in %s%s object%s", "Allocated", human_bytes((double)total->bytes).text,
            report->is_sampled ? "about " : "", human_count(total->count).text,
            plural(total->count));
    if (report->recording->settings.modes & MODE_WINDOW)
        fputs(", inside windows", file);
    else if (report->duration_ns)
        fprintf(file, ", %s/s", human_bytes((double)total->bytes / seconds).text);
    fputc('\n', file);
}

static void write_heading(FILE *file, const char *title, const char *subject)
{
    fprintf(file, "\n%s\n%10s %7s %14s  %s\n", title, "bytes", "share", "objects", subject);
}

/* A USDT probe may give no sizes. */
static double share_of(const struct report *report, struct amount amount)
{
    struct amount total = report->alloc.total;

    return total.bytes ? percent_of(amount.bytes, total.bytes)
                       : percent_of(amount.count, total.count);
}

static void write_row(FILE *file, const struct report *report, struct amount amount,
                      const char *name)
{
    fprintf(file, "%10s %6.1f%% %14s  %s\n", human_bytes((double)amount.bytes).text,
            share_of(report, amount), human_count(amount.count).text, name);
}

static void write_types(FILE *file, const struct report *report, unsigned top)
{
    const GArray *types = report->alloc.types;

    write_heading(file, report->is_sampled ? "Types (estimated)" : "Types", "type");
    for (guint i = 0; i < MIN(types->len, top); i++) {
        const struct type_row *row = &g_array_index(types, struct type_row, i);

        write_row(file, report, row->amount, row->name);
    }
}

static void write_methods(FILE *file, const struct report *report, unsigned top)
{
    const GArray *exclusive = report->alloc.methods;
    g_autoptr(GArray) inclusive = site_tables_inclusive(&report->alloc);

    write_heading(file, "Methods, exclusive: what each allocates itself", "method");
    for (guint i = 0; i < MIN(exclusive->len, top); i++) {
        const struct method_row *row = &g_array_index(exclusive, struct method_row, i);

        if (row->self.bytes || row->self.count)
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
    fprintf(file, "%10s %6.1f%%  ", human_bytes((double)site->amount.bytes).text,
            share_of(report, site->amount));
    text_frames(file, report, site);
}

static void write_stacks(FILE *file, const struct report *report, unsigned top)
{
    const struct site_tables *alloc = &report->alloc;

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

void text_alloc_summary(FILE *file, const struct report *report)
{
    if (report->is_sampled && !report->recording->settings.is_from_mono)
        write_sampling(file, report);
    if (report->has_alloc)
        write_totals(file, report);
}

void text_alloc_tables(FILE *file, const struct report *report, unsigned top)
{
    if (!report->alloc.types->len)
        return;
    write_types(file, report, top);
    write_methods(file, report, top);
    write_stacks(file, report, top);
}
