#include "text_sections.h"

#include <allocbpf/units.h>

#define HEAVIEST_STACKS 3

void text_cpu_summary(FILE *file, const struct report *report)
{
    uint64_t samples = report->cpu.total.count;
    int hz = report->recording->settings.cpu_hz;
    double seconds = (double)samples / hz;

    fprintf(file, "%-12s %s sample%s at %d Hz: %.2f s", "CPU", human_count(samples).text,
            plural(samples), hz, seconds);
    if (report->duration_ns)
        fprintf(file, ", or %.2f cores", seconds * (double)NS_PER_S / (double)report->duration_ns);
    fputc('\n', file);
}

static void write_heading(FILE *file, const char *title, const char *subject)
{
    fprintf(file, "\n%s\n%10s %7s  %s\n", title, "samples", "share", subject);
}

static void write_samples(FILE *file, const struct report *report, uint64_t samples)
{
    fprintf(file, "%10s %6.1f%%  ", human_count(samples).text,
            percent_of(samples, report->cpu.total.count));
}

static void write_methods(FILE *file, const struct report *report, const GArray *rows,
                          bool is_inclusive, unsigned top)
{
    for (guint i = 0; i < MIN(rows->len, top); i++) {
        const struct method_row *row = &g_array_index(rows, struct method_row, i);
        uint64_t samples = is_inclusive ? row->total.count : row->self.count;

        if (!samples)
            return;
        write_samples(file, report, samples);
        fprintf(file, "%s\n", row->name);
    }
}

static void write_threads(FILE *file, const struct report *report, unsigned top)
{
    write_heading(file, "CPU by thread", "thread");
    for (guint i = 0; i < MIN(report->threads->len, top); i++) {
        const struct thread_row *row = &g_array_index(report->threads, struct thread_row, i);

        write_samples(file, report, row->samples);
        fprintf(file, "%s (%u)", row->name, row->tid);
        if (report->recording->processes->len > 1)
            fprintf(file, ", in %s", recording_process(report->recording, row->pid)->label);
        fputc('\n', file);
    }
}

void text_cpu_tables(FILE *file, const struct report *report, unsigned top)
{
    const GArray *sites = report->cpu.sites;
    g_autoptr(GArray) inclusive = site_tables_inclusive(&report->cpu);

    if (!sites->len)
        return;
    write_threads(file, report, top);
    write_heading(file, "CPU by method, exclusive: in its own code", "method");
    write_methods(file, report, report->cpu.methods, false, top);
    write_heading(file, "CPU by method, inclusive: with all that each calls", "method");
    write_methods(file, report, inclusive, true, top);
    fputs("\nHeaviest stacks on the CPU\n", file);
    for (guint i = 0; i < MIN(sites->len, MIN(top, HEAVIEST_STACKS)); i++) {
        const struct site_row *site = &g_array_index(sites, struct site_row, i);

        write_samples(file, report, site->amount.count);
        text_frames(file, report, site);
    }
}
