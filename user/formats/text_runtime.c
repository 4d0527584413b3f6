/* The sections of --jit and --exceptions. */
#include "text_sections.h"

#include <allocbpf/units.h>

void text_runtime_summary(FILE *file, const struct report *report)
{
    struct amount jit = report->jit.total, throws = report->throws.total;
    uint64_t methods = report->jit.methods->len;

    if (report->modes & MODE_EXCEPTIONS) {
        fprintf(file, "%-12s %s thrown", "Exceptions", human_count(throws.count).text);
        if (throws.count && report->duration_ns)
            fprintf(file, ", %.1f/s",
                    (double)throws.count * (double)NS_PER_S / (double)report->duration_ns);
        fputc('\n', file);
    }
    if (report->modes & MODE_JIT) {
        fprintf(file, "%-12s %s compilation%s of %s method%s", "JIT", human_count(jit.count).text,
                plural(jit.count), human_count(methods).text, plural(methods));
        if (jit.bytes)
            fprintf(file, ": %s in all", human_time(jit.bytes).text);
        fputc('\n', file);
    }
}

static void write_exceptions(FILE *file, const struct report *report, unsigned top)
{
    const struct site_tables *throws = &report->throws;

    fprintf(file, "\nExceptions\n%10s %7s  type\n", "throws", "share");
    for (guint i = 0; i < MIN(throws->types->len, top); i++) {
        const struct type_row *row = &g_array_index(throws->types, struct type_row, i);

        fprintf(file, "%10s %6.1f%%  %s\n", human_count(row->amount.count).text,
                percent_of(row->amount.count, throws->total.count), row->name);
    }
    text_sites(file, report, "Where they were thrown", throws, top);
}

static void write_compilations(FILE *file, const struct report *report, unsigned top)
{
    const struct site_tables *jit = &report->jit;

    fprintf(file, "\nMethods that took longest to compile\n%10s %7s %6s  method\n", "time", "share",
            "times");
    for (guint i = 0; i < MIN(jit->methods->len, top); i++) {
        const struct method_row *row = &g_array_index(jit->methods, struct method_row, i);

        fprintf(file, "%10s %6.1f%% %6s  %s\n", human_time(row->self.bytes).text,
                percent_of(row->self.bytes, jit->total.bytes), human_count(row->self.count).text,
                row->name);
    }
}

void text_runtime_tables(FILE *file, const struct report *report, unsigned top)
{
    if (report->throws.total.count)
        write_exceptions(file, report, top);
    if (report->jit.total.bytes) /* Mono's logs have no times */
        write_compilations(file, report, top);
}
