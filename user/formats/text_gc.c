#include "text_sections.h"

void text_gc_summary(FILE *file, const struct report *report)
{
    const struct collection_sums *gc = &report->gc.sums;
    const char *separator = " (";

    fprintf(file, "%-12s %s", "Collections", human_count(gc->count).text);
    for (int generation = 0; generation < GENERATION_COUNT; generation++) {
        if (!gc->by_generation[generation])
            continue;
        fprintf(file, "%s%s of generation %d", separator,
                human_count(gc->by_generation[generation]).text, generation);
        separator = ", ";
    }
    fprintf(file, "%s\n", gc->count ? ")" : "");
    if (gc->pauses)
        fprintf(file, "%-12s %s: %s in all (%.1f%% of the time), mean %s, longest %s\n", "Pauses",
                human_count(gc->pauses).text, human_time(gc->total_pause_ns).text,
                percent_of(gc->total_pause_ns, report->duration_ns),
                human_time(gc->total_pause_ns / gc->pauses).text,
                human_time(gc->longest_pause_ns).text);
    if (report->modes & MODE_GC && report->gc.pauses->len)
        fprintf(file, "%-12s p50 %s, p90 %s, p99 %s\n", "", human_time(report->gc.p50_ns).text,
                human_time(report->gc.p90_ns).text, human_time(report->gc.p99_ns).text);
}

static int compare_pauses(const void *left, const void *right)
{
    const struct collection_row *a = left, *b = right;

    return (a->pause_ns < b->pause_ns) - (a->pause_ns > b->pause_ns);
}

/* Whoever called GC.Collect says more than that does. */
static const char *caller_in(const struct report *report, uint32_t stack)
{
    const char *frames[MAX_STACK_DEPTH];
    size_t depth = name_table_frames(report->names, stack, frames), at = 0;

    while (at + 1 < depth && g_str_has_prefix(frames[at], "System.GC."))
        at++;
    return depth ? frames[at] : NAME_UNKNOWN;
}

static void write_collection(FILE *file, const struct report *report,
                             const struct collection_row *row)
{
    g_autoptr(GString) notes = g_string_new(row->reason);

    if (row->stack)
        g_string_append_printf(notes, "%sin %s", notes->len ? ", " : "",
                               caller_in(report, row->stack));
    for (uint32_t i = 0; row->parts.count > 1 && i < row->parts.count; i++)
        g_string_append_printf(notes, "%s%s",
                               i            ? " + "
                               : notes->len ? "; pauses of "
                                            : "pauses of ",
                               human_time(row->parts.ns[i]).text);
    if (report->recording->processes->len > 1)
        g_string_append_printf(notes, " (PID %u)", report_pid(report, row->pid));
    fprintf(file, "%10s  %s  %3u  %-10s %10s%s%s\n", human_time(row->pause_ns).text,
            human_date(row->wall_ns).text, row->generation,
            row->is_background ? "background" : "blocking",
            row->heap_bytes ? human_bytes((double)row->heap_bytes).text : "-",
            notes->len ? "  " : "", notes->str);
}

static void write_longest(FILE *file, const struct report *report, unsigned top)
{
    g_autoptr(GArray) rows = g_array_copy(report->gc.collections);

    g_array_sort(rows, compare_pauses);
    fprintf(file, "\nCollections that paused longest\n%10s  %-24s  gen  %-10s %10s  cause\n",
            "paused", "time", "kind", "heap after");
    for (guint i = 0; i < MIN(rows->len, top); i++)
        write_collection(file, report, &g_array_index(rows, struct collection_row, i));
}

static void write_causes(FILE *file, const struct report *report, unsigned top)
{
    const GArray *causes = report->gc.causes;

    fprintf(file, "\nWhat set collections off\n%10s %7s  %s\n", "paused", "share",
            "reason and stack");
    for (guint i = 0; i < MIN(causes->len, top); i++) {
        const struct site_row *row = &g_array_index(causes, struct site_row, i);

        fprintf(file, "%10s %6.1f%%  %s, %s time%s\n%20s", human_time(row->amount.bytes).text,
                percent_of(row->amount.bytes, report->gc.sums.total_pause_ns),
                *row->type ? row->type : "no reason given", human_count(row->amount.count).text,
                plural(row->amount.count), "");
        text_frames(file, report, row);
    }
}

void text_gc_tables(FILE *file, const struct report *report, unsigned top)
{
    const struct event_settings *settings = &report->recording->settings;

    if (!(report->modes & MODE_GC))
        return;
    if (report->gc.collections->len)
        write_longest(file, report, top);
    if (report->gc.causes->len)
        write_causes(file, report, text_stack_rows(top));
    text_sites(file, report,
               settings->modes & MODE_EXACT ? "Large objects" : "Large objects (estimated)",
               &report->large, top);
}
