/* For a pull request: the verdict, the summary and the tables without stacks. A target's names are
 * always in code, where they cannot become links, mentions or HTML. */
#include "sheet.h"
#include "text.h"

#define FENCE "~~~~\n"

/* In a cell of a table. */
static void write_code(FILE *file, const char *text)
{
    size_t longest = 0;

    for (const char *at = text; *at; at++)
        longest = MAX(longest, strspn(at, "`"));

    g_autofree char *ticks = g_strnfill(longest + 1, '`');
    const char *space = longest ? " " : "";

    if (!*text)
        return;
    fprintf(file, "%s%s", ticks, space);
    for (const char *at = text; *at; at++)
        fprintf(file, "%s%c", *at == '|' ? "\\" : "", *at);
    fprintf(file, "%s%s", space, ticks);
}

/* It may have a name in it. */
static void write_title(FILE *file, const char *title)
{
    fputs("\n#### ", file);
    if (strpbrk(title, "<>[]*_`\\&@#~$/"))
        write_code(file, title);
    else
        fputs(title, file);
    fputs("\n\n", file);
}

static bool has_proportion(const struct listing *listing)
{
    return listing->base || listing->whole;
}

static bool has_name(const struct sheet *sheet, size_t index)
{
    for (guint i = 0; i < sheet->rows->len; i++) {
        if (*sheet_name(sheet, index, sheet->rows->pdata[i]))
            return true;
    }
    return false;
}

static void write_head(FILE *file, const struct sheet *sheet)
{
    const struct listing *listing = sheet->listing;
    g_autoptr(GString) rule = g_string_new(NULL);

    for (size_t i = 0; sheet->columns[i]; i++) {
        bool has_more = !i && has_proportion(listing);

        fprintf(file, "| %s %s", listing->figures[i].heading, has_more ? "| % " : "");
        g_string_append(rule, has_more ? "|--:|--:" : "|--:");
    }
    for (size_t i = 0; listing->names[i].key; i++) {
        if (has_name(sheet, i)) {
            fprintf(file, "| %s ", sheet_name(sheet, i, NULL));
            g_string_append(rule, "|---");
        }
    }
    if (listing->subject)
        fprintf(file, "| %s ", listing->heading ? listing->heading : "name");
    fprintf(file, "|\n%s%s|\n", rule->str, listing->subject ? "|---" : "");
}

static void write_row(FILE *file, const struct sheet *sheet, const void *row)
{
    const struct listing *listing = sheet->listing;
    g_autoptr(GString) subject = g_string_new(NULL);

    for (size_t i = 0; sheet->columns[i]; i++) {
        fprintf(file, "| %s ",
                sheet_spell(sheet->columns[i], row, listing->figures[i].may_lack).text);
        if (sheet->bounds[i])
            fprintf(file, "%s ", human_error(sheet_error(sheet, i, row)).text);
        if (!i && has_proportion(listing))
            fprintf(file, "| %s ", sheet_proportion(sheet, row).text);
    }
    for (size_t i = 0; listing->names[i].key; i++) {
        if (!has_name(sheet, i))
            continue;
        fputs("| ", file);
        write_code(file, sheet_name(sheet, i, row));
        fputc(' ', file);
    }
    if (listing->subject) {
        sheet_append_subject(subject, listing, row);
        fputs("| ", file);
        write_code(file, subject->str);
        fputc(' ', file);
    }
    fputs("|\n", file);
}

static void write_listings(FILE *file, const struct report *report, unsigned top,
                           bool are_of_verdict)
{
    FOR_EACH_ROW (const struct listing, listing, report->listings) {
        g_auto(Sheet) sheet = sheet_of(listing, top);

        if (listing->is_of_verdict != are_of_verdict || listing->lines || !sheet.rows->len)
            continue;
        write_title(file, listing->title);
        write_head(file, &sheet);
        for (guint i = 0; i < sheet.rows->len; i++)
            write_row(file, &sheet, sheet.rows->pdata[i]);
        if (listing->counts_rest && sheet.rows->len < listing->rows->len)
            fprintf(file, "\nand %s more\n",
                    human_count(listing->rows->len - sheet.rows->len).text);
    }
}

static void write_markdown(FILE *file, const struct report *report,
                           const struct output_options *options)
{
    static const char *const outcomes[] = {[LIMITS_NONE] = "",
                                           [LIMITS_PASSED] = ": within the limit",
                                           [LIMITS_BROKEN] = ": limit broken",
                                           [LIMITS_UNCHECKED] = ": the limit could not be checked"};
    enum limit_status status = report->verdict.status;
    unsigned top = (unsigned)options->top;

    fprintf(file, "### allocbpf%s%s\n\n" FENCE, report_is_diff(report) ? " diff" : "",
            outcomes[status]);
    text_write_summary(file, report, top, true);
    if (status) {
        fputc('\n', file);
        text_write_verdict(file, report);
        text_write_violations(file, report, options);
    }
    fputs(FENCE, file);
    if (status == LIMITS_BROKEN)
        write_listings(file, report, top, true);
    if (status)
        fputs("\n<details><summary>Tables</summary>\n", file);
    write_listings(file, report, top, false);
    if (status)
        fputs("\n</details>\n", file);
}

const struct format markdown_format = {"markdown",     {".md"},         "for a pull request",
                                       write_markdown, SPELLING_SOURCE, .shows_diffs = true};
