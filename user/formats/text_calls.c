/* The sections of --calls. */
#include "text_sections.h"

void text_calls_summary(FILE *file, const struct report *report)
{
    struct amount total = report->calls.sites.total;
    uint64_t methods = report->calls.sites.methods->len;

    if (report->modes & MODE_CALLS)
        fprintf(file, "%-12s %s of %s method%s: %s elapsed, of which %s is application time\n",
                "Calls", human_count(total.count).text, human_count(methods).text, plural(methods),
                human_time(total.bytes).text, human_time(total.samples).text);
}

static void write_title(FILE *file, const char *title, const char *subject)
{
    fprintf(file, "\n%s\n%10s %7s %12s %14s %10s  %s\n", title, "elapsed", "share", "application",
            "calls", "each", subject);
}

static void write_figures(FILE *file, const struct report *report, struct amount amount)
{
    fprintf(file, "%10s %6.1f%% %12s %14s %10s  ", human_time(amount.bytes).text,
            percent_of(amount.bytes, report->calls.sites.total.bytes),
            human_time(amount.samples).text, human_count(amount.count).text,
            amount.count ? human_time(amount.bytes / amount.count).text : "");
}

static void write_methods(FILE *file, const struct report *report, const GArray *rows,
                          bool is_inclusive, unsigned top)
{
    write_title(file,
                is_inclusive ? "Calls, inclusive: with all that each calls"
                             : "Calls, exclusive: without the matching methods that each calls",
                "method");
    for (guint i = 0; i < MIN(rows->len, top); i++) {
        const struct method_row *row = &g_array_index(rows, struct method_row, i);

        write_figures(file, report, is_inclusive ? calls_inclusive(row) : row->self);
        fprintf(file, "%s\n", row->name);
    }
}

void text_calls_tables(FILE *file, const struct report *report, unsigned top)
{
    const struct call_tables *calls = &report->calls;

    if (!calls->sites.methods->len)
        return;

    g_autoptr(GArray) inclusive = site_tables_inclusive(&calls->sites);

    write_methods(file, report, inclusive, true, top);
    if (!calls->callers->len)
        return;
    write_methods(file, report, calls->sites.methods, false, top);
    write_title(file, "Callers and callees", "caller -> callee");
    for (guint i = 0; i < MIN(calls->callers->len, top); i++) {
        const struct caller_row *row = &g_array_index(calls->callers, struct caller_row, i);

        write_figures(file, report, row->amount);
        fprintf(file, "%s -> %s\n", row->caller, row->callee);
    }
}
