#include "text_sections.h"

#define HISTORY_TYPES 5
#define HISTORY_COLUMNS 5

static void write_amount(FILE *file, const struct report *report, const char *label,
                         struct amount amount)
{
    fprintf(file, "%-12s %s in %s%s object%s", label, human_bytes((double)amount.bytes).text,
            report->is_sampled && amount.count ? "about " : "", human_count(amount.count).text,
            plural(amount.count));
}

void text_lifetimes_summary(FILE *file, const struct report *report)
{
    const struct lifetime_row *total = &report->lifetimes.total;

    write_amount(file, report, "Freed", total->freed);
    fputc('\n', file);
    write_amount(file, report, "Still alive", total->live);
    if (total->unjudged.bytes)
        fprintf(file, "; another %s has met no collection yet",
                human_bytes((double)total->unjudged.bytes).text);
    fputc('\n', file);
}

static void write_types(FILE *file, const struct report *report, unsigned top)
{
    const GArray *types = report->lifetimes.types;

    fprintf(file, "\nLifetimes%s\n%10s %13s %10s %14s %9s  type\n",
            report->is_sampled ? " (estimated)" : "", "alive", "objects", "freed", "objects",
            "mean age");
    for (guint i = 0; i < MIN(types->len, top); i++) {
        const struct lifetime_row *row = &g_array_index(types, struct lifetime_row, i);

        fprintf(file, "%10s %13s %10s %14s %9s  %s\n", human_bytes((double)row->live.bytes).text,
                human_count(row->live.count).text, human_bytes((double)row->freed.bytes).text,
                human_count(row->freed.count).text,
                row->freed.count ? human_time(mean_age_ns(row)).text : "-", row->name);
    }
}

/* The steps that end each fifth of the time. */
static size_t step_of(const struct lifetime_tables *lifetimes, size_t column)
{
    return ((column + 1) * lifetimes->step_count - 1) / HISTORY_COLUMNS;
}

static void write_history(FILE *file, const struct report *report, unsigned top)
{
    const struct lifetime_tables *lifetimes = &report->lifetimes;

    fputs("\nAlive over time\n", file);
    for (size_t column = 0; column < HISTORY_COLUMNS; column++) {
        uint64_t offset_ns =
            MIN((step_of(lifetimes, column) + 1) * lifetimes->step_ns, report->duration_ns);

        fprintf(file, "%10s ",
                human_time(report_elapsed_ns(report, report->start_ns + offset_ns)).text);
    }
    fputs(" type\n", file);
    for (guint i = 0; i < MIN(lifetimes->series->len, MIN(top, HISTORY_TYPES)); i++) {
        const struct live_series *series = lifetimes->series->pdata[i];

        for (size_t column = 0; column < HISTORY_COLUMNS; column++)
            fprintf(file, "%10s ",
                    human_bytes((double)series->bytes[step_of(lifetimes, column)]).text);
        fprintf(file, " %s\n", series->name);
    }
}

static void write_ages(FILE *file, const struct lifetime_row *total)
{
    uint64_t limit_ns = YOUNGEST_AGE_NS;

    fprintf(file, "\nAge at the collection that freed them\n%14s %7s  age\n", "objects", "share");
    for (int class = 0; class < AGE_CLASSES; class ++, limit_ns *= 10) {
        bool is_last = class + 1 == AGE_CLASSES;

        if (total->ages[class])
            fprintf(file, "%14s %6.1f%%  %s %s\n", human_count(total->ages[class]).text,
                    percent_of(total->ages[class], total->freed.count), is_last ? "over" : "under",
                    human_time(is_last ? limit_ns / 10 : limit_ns).text);
    }
}

void text_lifetimes_tables(FILE *file, const struct report *report, unsigned top)
{
    const struct lifetime_tables *lifetimes = &report->lifetimes;

    if (lifetimes->types->len)
        write_types(file, report, top);
    text_sites(file, report, "Still alive, by where they were allocated", &lifetimes->live, top);
    if (lifetimes->series->len)
        write_history(file, report, top);
    if (lifetimes->total.freed.count)
        write_ages(file, &lifetimes->total);
}
