/* The report for people: its summary, its listings and the verdict. Names come last on a line, so
 * none is ever cut. */
#include "format.h"

#define LABEL_COLUMNS 12
#define FIGURE_COLUMNS 10 /* at least */
#define ERROR_COLUMNS 7
#define FRAMES_OF_A_STACK 5
#define VIOLATIONS_TO_LIST 100 /* or more, with --top */
#define FRAMES_OF_A_VIOLATION 64

/* A listing as it is being written. */
struct sheet {
    FILE *file;
    const struct report *report;
    const struct listing *listing;
    const struct table_column *columns[MAX_LISTED_FIGURES + 1]; /* of its figures, and then NULL */
    int widths[MAX_LISTED_FIGURES];
    const struct table_column
        *bounds; /* of the first figure, if a row that is shown has an error */
};

static struct human spell(const struct table_column *column, const void *row, bool may_lack)
{
    union cell cell = cell_of(column, row);
    struct human human = {"-"};

    if (unit_is_text(column->unit))
        g_strlcpy(human.text, cell.text, sizeof(human.text));
    else if (column->unit == UNIT_PERCENT)
        g_snprintf(human.text, sizeof(human.text), "%.1f%%", cell.percent);
    else if (column->is_change)
        human = human_change(column->unit, cell.number);
    else if (cell.number || !(may_lack || column->unit == UNIT_NS))
        human = human_number(column->unit, (uint64_t)cell.number);
    return human;
}

static double size_of(const struct table_column *column, const void *row)
{
    union cell cell = cell_of(column, row);

    return column->unit == UNIT_PERCENT ? cell.percent : (double)cell.number;
}

static int compare_sizes(const void *left, const void *right, void *column)
{
    double a = ABS(size_of(column, *(void *const *)left)),
           b = ABS(size_of(column, *(void *const *)right));

    return (a < b) - (a > b);
}

static bool is_listed(const struct sheet *sheet, const void *row)
{
    const struct table_column *const *column = sheet->columns;

    if (sheet->listing->sign)
        return size_of(*column, row) * sheet->listing->sign > 0;
    while (*column && !cell_of(*column, row).number)
        column++;
    return *column || !sheet->listing->is_ranked;
}

/* The caller owns the result. */
static GPtrArray *pick_rows(const struct sheet *sheet, unsigned top)
{
    const struct listing *listing = sheet->listing;
    GPtrArray *rows = g_ptr_array_new();
    unsigned most = listing->lines ? (top + 1) / 2 : top; /* each of those takes several lines */

    most = listing->most_rows ? MIN(top, listing->most_rows) : most;
    for (guint i = 0; i < listing->rows->len; i++) {
        if (is_listed(sheet, row_at(listing->rows, i)))
            g_ptr_array_add(rows, row_at(listing->rows, i));
    }
    if (listing->is_ranked)
        g_ptr_array_sort_with_data(rows, compare_sizes, (void *)sheet->columns[0]); /* stable */
    if (!listing->is_whole && rows->len > most)
        g_ptr_array_set_size(rows, (int)most);
    return rows;
}

/* The first figure's share or ratio, if the listing has one. */
static int write_proportion(const struct sheet *sheet, const void *row)
{
    const struct listing *listing = sheet->listing;

    if (!row)
        return fprintf(sheet->file, "%s",
                       listing->base    ? "         "
                       : listing->whole ? "   share"
                                        : "");

    uint64_t number = (uint64_t)cell_of(sheet->columns[0], row).number;

    if (!listing->base)
        return listing->whole ? fprintf(sheet->file, " %6.1f%%", percent_of(number, listing->whole))
                              : 0;

    uint64_t base = (uint64_t)cell_of(column_named(listing->type, listing->base), row).number;

    return fprintf(sheet->file, " %8s", human_ratio(base, base + number).text);
}

static double error_in(const struct sheet *sheet, const void *row)
{
    return error_of((uint64_t)cell_of(sheet->columns[0], row).number,
                    (uint64_t)cell_of(sheet->bounds, row).number,
                    (uint64_t)cell_of(sheet->bounds + 1, row).number);
}

static int write_error(const struct sheet *sheet, const void *row)
{
    if (!sheet->bounds)
        return 0;

    double error = row ? error_in(sheet, row) : 0;
    struct human text = row ? human_error(error) : (struct human){"error"};

    fprintf(sheet->file, "%*s%s%c", ERROR_COLUMNS - (int)g_utf8_strlen(text.text, -1), "",
            text.text, error > TOO_UNCERTAIN_TO_RANK ? '?' : ' ');
    return ERROR_COLUMNS + 1;
}

/* Their headings, if `row` is NULL. Returns the columns that they take. */
static int write_figures(const struct sheet *sheet, const void *row)
{
    int used = 0;

    for (size_t i = 0; sheet->columns[i]; i++) {
        const struct listed *figure = &sheet->listing->figures[i];

        used +=
            fprintf(sheet->file, "%*s", sheet->widths[i],
                    row ? spell(sheet->columns[i], row, figure->may_lack).text : figure->heading);
        used += i ? 0 : write_error(sheet, row);
        used += i ? 0 : write_proportion(sheet, row);
    }
    return used;
}

static void append_subject(GString *line, const struct listing *listing, const void *row)
{
    for (const char *at = listing->subject; *at; at++) {
        size_t length = *at == '{' ? strcspn(at + 1, "}") : 0;
        g_autofree char *key = g_strndup(at + 1, length);
        const struct table_column *column = column_named(listing->type, key);

        if (!column)
            g_string_append_c(line, *at);
        else
            g_string_append(line, unit_is_text(column->unit) ? cell_of(column, row).text
                                                             : spell(column, row, false).text);
        at += column ? length + 1 : 0;
    }
}

static void write_process(FILE *file, const struct report *report, uint32_t key)
{
    if (report_process_label(report, key))
        fprintf(file, ", in %s", report_process_label(report, key));
}

/* Stores the row's frames or path, and returns how many. */
static size_t lines_of(const struct sheet *sheet, const struct table_column *column,
                       const void *row, const char *lines[static MAX_STACK_DEPTH])
{
    union cell cell = cell_of(column, row);
    size_t count = 0;

    if (column->unit == UNIT_STACK)
        count = name_table_frames(sheet->report->names, (uint32_t)cell.number, lines);
    for (; column->unit == UNIT_PATH && cell.texts[count]; count++)
        lines[count] = cell.texts[count];
    if (!count)
        lines[count++] = NAME_UNKNOWN;
    return count;
}

/* The subject, or else the first line, follows the figures. */
static void write_row(const struct sheet *sheet, const void *row)
{
    const struct listing *listing = sheet->listing;
    const struct table_column *below =
        listing->lines ? column_named(listing->type, listing->lines) : NULL;
    const struct table_column *pid = column_named(listing->type, "pid");
    bool is_path = below && below->unit == UNIT_PATH;
    g_autoptr(GString) subject = g_string_new(NULL);
    const char *lines[MAX_STACK_DEPTH];
    size_t count = below ? lines_of(sheet, below, row, lines) : 0, next = 0;
    size_t shown = count > FRAMES_OF_A_STACK + 1 && !is_path ? FRAMES_OF_A_STACK : count;
    int indent = write_figures(sheet, row) + 2;

    if (listing->subject)
        append_subject(subject, listing, row);
    if (!subject->len && count)
        g_string_append(subject, lines[next++]);
    if (subject->len)
        fprintf(sheet->file, "  %s", subject->str);
    if (pid)
        write_process(sheet->file, sheet->report, (uint32_t)cell_of(pid, row).number);
    fputc('\n', sheet->file);
    for (; next < shown; next++)
        fprintf(sheet->file, "%*s%s%s\n", indent, "",
                is_path ? "-> "
                : next  ? "  "
                        : "",
                lines[next]);
    if (shown < count)
        fprintf(sheet->file, "%*s  ... and %zu more frames\n", indent, "", count - shown);
}

static void write_listing(FILE *file, const struct report *report, const struct listing *listing,
                          unsigned top)
{
    struct sheet sheet = {file, report, listing};

    for (size_t i = 0; listing->figures[i].key; i++)
        sheet.columns[i] = column_named(listing->type, listing->figures[i].key);
    g_assert(sheet.columns[0]);

    g_autoptr(GPtrArray) rows = pick_rows(&sheet, top);

    if (!rows->len)
        return;
    for (size_t i = 0; sheet.columns[i]; i++) {
        size_t width = strlen(listing->figures[i].heading);

        for (guint r = 0; r < rows->len; r++)
            width = MAX(width, strlen(spell(sheet.columns[i], rows->pdata[r], false).text));
        sheet.widths[i] = (int)MAX(width + (i ? 2 : 0),
                                   sheet.columns[i]->unit == UNIT_ID ? 0 : FIGURE_COLUMNS + !!i);
    }
    double worst = 0;

    sheet.bounds = bounds_column(listing->type, sheet.columns[0]);
    for (guint r = 0; sheet.bounds && r < rows->len; r++)
        worst = MAX(worst, error_in(&sheet, rows->pdata[r]));
    sheet.bounds = worst > 0 ? sheet.bounds : NULL;
    fprintf(file, "\n%s\n", listing->title);

    int indent = write_figures(&sheet, NULL) + 2;

    fprintf(file, "%s%s\n", listing->heading ? "  " : "", listing->heading ? listing->heading : "");
    for (guint r = 0; r < rows->len; r++)
        write_row(&sheet, rows->pdata[r]);
    if (listing->counts_rest && rows->len < listing->rows->len)
        fprintf(file, "%*sand %s more\n", indent, "",
                human_count(listing->rows->len - rows->len).text);
    if (worst > TOO_UNCERTAIN_TO_RANK)
        fprintf(file, "%*s? too uncertain to rank\n", sheet.widths[0] + ERROR_COLUMNS, "");
}

/* As the runtime prints a stack trace, since it is mostly read in a CI log. */
static void write_violation(FILE *file, const struct report *report, const struct judged_site *row)
{
    const char *frames[MAX_STACK_DEPTH];
    size_t depth = name_table_frames(report->names, row->site.stack, frames);
    g_autofree char *ids = g_strjoinv(", ", (char **)row->window_ids);

    fprintf(file, "\n%s: %s, %s", row->site.type,
            human_counted(row->site.amount.count, "object").text,
            human_counted(row->site.amount.bytes, "byte").text);
    write_process(file, report, row->site.pid);
    if (row->window_ids[0])
        fprintf(file, "\n    in window%s %s", row->window_ids[1] ? "s" : "", ids);
    fputs(row->has_more_ids ? " and more\n" : "\n", file);
    for (size_t i = 0; i < MIN(depth, FRAMES_OF_A_VIOLATION); i++)
        fprintf(file, "    at %s\n", frames[i]);
    if (depth > FRAMES_OF_A_VIOLATION)
        fprintf(file, "    ... and %zu more frames\n", depth - FRAMES_OF_A_VIOLATION);
}

static void write_verdict(FILE *file, const struct report *report, unsigned top)
{
    const GArray *rows = report->tally.sites;
    guint listed = MIN(rows->len, MAX(top, VIOLATIONS_TO_LIST));

    fprintf(file, "\n%c%s\n", g_ascii_toupper(report->verdict.text[0]), report->verdict.text + 1);
    for (guint i = 0; i < listed; i++)
        write_violation(file, report, row_at(rows, i));
    if (listed < rows->len)
        fprintf(file, "\n... and %s more sites, which --top and -f json show\n",
                human_count(rows->len - listed).text);
}

static void write_text(FILE *file, const struct report *report,
                       const struct output_options *options)
{
    unsigned top = (unsigned)options->top;
    g_autoptr(GArray) summary = report_summary(report, top);

    FOR_EACH_ROW (const struct summary_line, line, summary)
        fprintf(file, "%-*s %s\n", LABEL_COLUMNS, line->label, line->text);
    for (guint i = 0; options->with_warnings && i < report->warnings->len; i++)
        fprintf(file, "%-*s %s\n", LABEL_COLUMNS, "Warning",
                (const char *)report->warnings->pdata[i]);
    for (guint i = 0; i < report->listings->len; i++)
        write_listing(file, report, row_at(report->listings, i), top);
    if (report->verdict.status)
        write_verdict(file, report, top);
}

const struct format text_format = {"text",     {".txt"},        "tables for people",
                                   write_text, SPELLING_SOURCE, .shows_diffs = true};
