/* Windows, what was ignored, and the verdict. */
#include "text_sections.h"

#define SITES_TO_LIST 100 /* or more, with --top */
#define FRAMES_TO_LIST 64

static void write_amount(FILE *file, struct amount amount)
{
    fprintf(file, "%s object%s, %s byte%s", human_count(amount.count).text, plural(amount.count),
            human_count(amount.bytes).text, plural(amount.bytes));
}

void text_windows_summary(FILE *file, const struct report *report)
{
    const struct tally_tables *tally = &report->tally;

    if (report->recording->settings.modes & MODE_WINDOW)
        fprintf(file, "%-12s %s, with allocations under %s id%s\n", "Windows",
                human_count(tally->windows).text, human_count(tally->allocating->len).text,
                plural(tally->allocating->len));
    for (guint i = 0; i < report->ignored->len; i++) {
        const struct ignored_row *row = &g_array_index(report->ignored, struct ignored_row, i);

        fprintf(file, "%-12s ", i ? "" : "Ignored");
        write_amount(file, row->amount);
        fprintf(file, " by %s\n", row->pattern);
    }
}

void text_windows_table(FILE *file, const struct report *report, unsigned top)
{
    const GArray *rows = report->tally.allocating;

    if (rows->len)
        fprintf(file, "\nWindows that allocated, in order\n%10s %22s  id\n", "bytes", "objects");
    for (guint i = 0; i < MIN(rows->len, top); i++) {
        const struct window_row *row = &g_array_index(rows, struct window_row, i);

        fprintf(file, "%10s %22s  %s%s\n", human_bytes((double)row->amount.bytes).text,
                human_count(row->amount.count).text, row->id, row->is_judged ? "" : " (warm-up)");
    }
    if (rows->len > top)
        fprintf(file, "%35sand %s more\n", "", human_count(rows->len - top).text);
}

static void write_violation(FILE *file, const struct report *report, const struct judged_site *row)
{
    const char *frames[MAX_STACK_DEPTH];
    size_t depth = name_table_frames(report->names, row->site.stack, frames);

    fprintf(file, "\n%s: ", row->site.type);
    write_amount(file, row->site.amount);
    if (report->recording->processes->len > 1)
        fprintf(file, ", in %s", recording_process(report->recording, row->site.pid)->label);
    if (row->id_count)
        fprintf(file, "\n    in window%s ", plural(row->id_count));
    for (unsigned i = 0; i < row->id_count; i++)
        fprintf(file, "%s%s", i ? ", " : "", row->window_ids[i]);
    fputs(row->has_more_ids ? " and more\n" : "\n", file);
    for (size_t i = 0; i < MIN(depth, FRAMES_TO_LIST); i++)
        fprintf(file, "    at %s\n", frames[i]);
    if (depth > FRAMES_TO_LIST)
        fprintf(file, "    ... and %zu more frames\n", depth - FRAMES_TO_LIST);
}

static void append_limit(GString *line, struct limit limit, const char *unit)
{
    if (limit.is_set)
        g_string_append_printf(line, "; the limit is %s %s%s", human_count(limit.most).text, unit,
                               plural(limit.most));
}

char *text_verdict(const struct report *report)
{
    const struct rules *rules = report->rules;
    struct amount judged = report->tally.judged;
    GString *line = g_string_new(NULL);

    if (report->verdict.status == LIMITS_UNCHECKED) {
        g_string_append(line, "the limit could not be checked:");
        for (guint i = 0; i < report->verdict.doubts->len; i++)
            g_string_append_printf(line, "\n  %s", (const char *)report->verdict.doubts->pdata[i]);
        return g_string_free(line, false);
    }
    g_string_printf(line, "%s: %s object%s and %s byte%s",
                    report->verdict.status == LIMITS_BROKEN ? "limit broken" : "within the limit",
                    human_count(judged.count).text, plural(judged.count),
                    human_count(judged.bytes).text, plural(judged.bytes));
    if (rules->warmup_windows || rules->warmup_ns)
        g_string_append(line, " after the warm-up");
    append_limit(line, rules->objects, "object");
    append_limit(line, rules->bytes, "byte");
    return g_string_free(g_string_append_c(line, '.'), false);
}

void text_limits(FILE *file, const struct report *report, unsigned top)
{
    const GArray *rows = report->tally.judged_sites;
    guint listed = MIN(rows->len, MAX(top, SITES_TO_LIST));

    if (!report->verdict.status)
        return;

    g_autofree char *verdict = text_verdict(report);

    fprintf(file, "\n%c%s\n", g_ascii_toupper(verdict[0]), verdict + 1);
    if (report->verdict.status != LIMITS_BROKEN)
        return;
    for (guint i = 0; i < listed; i++)
        write_violation(file, report, &g_array_index(rows, struct judged_site, i));
    if (listed < rows->len)
        fprintf(file, "\n... and %s more sites, which --top and -f json show\n",
                human_count(rows->len - listed).text);
}
