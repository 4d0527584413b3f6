/* The report for people: its summary, its listings and the verdict. Names come last on a line, so
 * none is ever cut. */
#include "text.h"
#include "fit.h"
#include "format.h"
#include "line_rows.h"
#include "sheet.h"
#include "stack_text.h"
#include "verdict.h"

#define LABEL_COLUMNS 12
#define FIGURE_COLUMNS 10 /* at least */
#define ERROR_COLUMNS 7
#define NAME_COLUMNS 48 /* a longer one pushes on the rest of its own row */
#define FRAMES_OF_A_STACK 8
#define VIOLATIONS_TO_LIST 100 /* or more, with --top */
#define FRAMES_OF_A_VIOLATION 64
#define VIOLATIONS_ON_A_SCREEN 4
#define FRAMES_ON_A_SCREEN 4

struct text_writer {
    FILE *file;
    const struct report *report;
    const struct output_options *options;
    GPtrArray *notes; /* those of the report so far, each once */
    guint notes_written;
};

/* A listing as it is being written. */
struct layout {
    FILE *file;
    const struct report *report;
    struct sheet cells;
    int widths[MAX_LISTED_FIGURES];
    size_t name_widths[MAX_LISTED_NAMES]; /* 0 for one that no row has */
};

static int write_proportion(const struct layout *layout, const void *row)
{
    const struct listing *listing = layout->cells.listing;

    if (!listing->base && !listing->whole)
        return 0;
    return fprintf(layout->file, "%*s", listing->base ? 9 : 8,
                   row             ? sheet_proportion(&layout->cells, row).text
                   : listing->base ? ""
                                   : "share");
}

static int write_error(const struct layout *layout, size_t figure, const void *row)
{
    if (!layout->cells.bounds[figure])
        return 0;

    double error = row ? sheet_error(&layout->cells, figure, row) : 0;
    struct human text = row ? human_error(error) : (struct human){"error"};

    fprintf(layout->file, "%*s%s%c", ERROR_COLUMNS - (int)g_utf8_strlen(text.text, -1), "",
            text.text, error > TOO_UNCERTAIN_TO_RANK ? '?' : ' ');
    return ERROR_COLUMNS + 1;
}

/* Their headings, if `row` is NULL. Returns the columns that they take. */
static int write_figures(const struct layout *layout, const void *row)
{
    int used = 0;

    for (size_t i = 0; layout->cells.columns[i]; i++) {
        const struct listed *figure = &layout->cells.listing->figures[i];

        used += fprintf(layout->file, "%*s", layout->widths[i],
                        row ? sheet_spell(layout->cells.columns[i], row, figure->may_lack).text
                            : figure->heading);
        used += write_error(layout, i, row);
        used += i ? 0 : write_proportion(layout, row);
    }
    return used;
}

static void write_process(FILE *file, const struct report *report, uint32_t key)
{
    if (report_process_label(report, key))
        fprintf(file, ", in %s", report_process_label(report, key));
}

static void measure_names(struct layout *layout, const GPtrArray *rows)
{
    for (size_t i = 0; layout->cells.listing->names[i].key; i++) {
        for (guint r = 0; r < rows->len; r++) {
            size_t width = columns_of(sheet_name(&layout->cells, i, rows->pdata[r]));

            if (width)
                layout->name_widths[i] =
                    MAX(layout->name_widths[i], strlen(sheet_name(&layout->cells, i, NULL)));
            if (width <= NAME_COLUMNS)
                layout->name_widths[i] = MAX(layout->name_widths[i], width);
        }
    }
}

/* Their headings, if `row` is NULL. */
static void write_names(const struct layout *layout, const void *row)
{
    size_t padding = 0;

    for (size_t i = 0; layout->cells.listing->names[i].key; i++) {
        const char *name =
            *sheet_name(&layout->cells, i, row) ? sheet_name(&layout->cells, i, row) : "-";

        if (!layout->name_widths[i])
            continue;
        fprintf(layout->file, "%*s  %s", (int)padding, "", name);
        padding = saturating_span(columns_of(name), layout->name_widths[i]);
    }
}

static void add_note(struct text_writer *writer, const char *note)
{
    if (*note && !g_ptr_array_find_with_equal_func(writer->notes, note, g_str_equal, NULL))
        g_ptr_array_add(writer->notes, (char *)note);
}

static void write_new_notes(struct text_writer *writer)
{
    while (writer->notes_written < writer->notes->len)
        fprintf(writer->file, "  %s\n", (char *)writer->notes->pdata[writer->notes_written++]);
}

/* The texts of the stacks in that column of the rows. The caller owns the result. */
static struct stack_texts *stacks_of(struct text_writer *writer, const struct table_column *column,
                                     const GPtrArray *rows, struct stack_style style)
{
    g_autofree uint32_t *stacks = g_new(uint32_t, rows->len);
    int frames = writer->options->frames;

    for (guint i = 0; i < rows->len; i++)
        stacks[i] = (uint32_t)cell_of(column, rows->pdata[i]).number;
    if (frames != FRAMES_DEFAULT)
        style =
            (struct stack_style){frames ? (size_t)frames : MAX_STACK_DEPTH, false, style.prefix};

    struct stack_texts *texts = stack_texts_new(writer->report->names, stacks, rows->len, style);

    add_note(writer, texts->has_inferred ? INFERRED_LEGEND : "");
    return texts;
}

/* The subject, or else the first line, follows the figures. `lines` end with NULL. */
static void write_row(const struct layout *layout, const void *row, const char *const *lines,
                      bool is_path)
{
    const struct listing *listing = layout->cells.listing;
    const struct table_column *pid = column_named(listing->type, "pid");
    g_autoptr(GString) subject = g_string_new(NULL);
    size_t next = 0;
    int indent = write_figures(layout, row) + 2;

    write_names(layout, row);
    if (listing->subject)
        sheet_append_subject(subject, listing, row);
    if (!subject->len && lines[0])
        g_string_append(subject, lines[next++]);
    if (subject->len)
        fprintf(layout->file, "  %s", subject->str);
    if (pid)
        write_process(layout->file, layout->report, (uint32_t)cell_of(pid, row).number);
    fputc('\n', layout->file);
    for (; lines[next]; next++)
        fprintf(layout->file, "%*s%s%s\n", indent, "",
                is_path ? "-> "
                : next  ? "  "
                        : "",
                lines[next]);
}

static void write_rows(struct text_writer *writer, const struct layout *layout,
                       const GPtrArray *rows)
{
    static const char *const none[] = {NULL}, *const unknown[] = {NAME_UNKNOWN, NULL};
    const struct table_type *type = layout->cells.listing->type;
    const struct table_column *below =
        layout->cells.listing->lines ? column_named(type, layout->cells.listing->lines) : NULL;
    g_autoptr(StackTexts) stacks =
        below && below->unit == UNIT_STACK
            ? stacks_of(writer, below, rows, (struct stack_style){FRAMES_OF_A_STACK, true, ""})
            : NULL;

    for (guint r = 0; r < rows->len; r++) {
        const char *const *lines = stacks  ? stacks->lines->pdata[r]
                                   : below ? cell_of(below, rows->pdata[r]).texts
                                           : none;

        write_row(layout, rows->pdata[r], below && !*lines ? unknown : lines, below && !stacks);
    }
    for (const char *const *key = type->notes; *key; key++) {
        for (guint r = 0; r < rows->len; r++)
            add_note(writer, cell_of(column_named(type, *key), rows->pdata[r]).text);
    }
}

static void write_listing(struct text_writer *writer, const struct listing *listing)
{
    FILE *file = writer->file;
    g_auto(Sheet) sheet = sheet_of(listing, (unsigned)writer->options->top);
    struct layout layout = {file, writer->report, sheet};
    const GPtrArray *rows = sheet.rows;

    if (!rows->len)
        return;
    for (size_t i = 0; sheet.columns[i]; i++) {
        size_t width = strlen(listing->figures[i].heading);

        for (guint r = 0; r < rows->len; r++)
            width = MAX(width, strlen(sheet_spell(sheet.columns[i], rows->pdata[r], false).text));
        layout.widths[i] = (int)MAX(width + (i ? 2 : 0),
                                    sheet.columns[i]->unit == UNIT_ID ? 0 : FIGURE_COLUMNS + !!i);
    }
    fprintf(file, "\n%s\n", listing->title);

    int indent = write_figures(&layout, NULL) + 2;

    measure_names(&layout, rows);
    write_names(&layout, NULL);
    fprintf(file, "%s%s\n", listing->heading ? "  " : "", listing->heading ? listing->heading : "");
    write_rows(writer, &layout, rows);
    if (listing->counts_rest && rows->len < listing->rows->len)
        fprintf(file, "%*sand %s more\n", indent, "",
                human_count(listing->rows->len - rows->len).text);
    if (sheet.worst_error > TOO_UNCERTAIN_TO_RANK)
        fprintf(file, "%*s? too uncertain to rank\n", layout.widths[0] + ERROR_COLUMNS, "");
    write_new_notes(writer);
}

/* As the runtime prints a stack trace, since it is mostly read in a CI log. */
static void write_violation(FILE *file, const struct report *report, const struct judged_site *row,
                            const char *const *lines)
{
    g_autofree char *ids = g_strjoinv(", ", (char **)row->window_ids);

    fprintf(file, "\n%s: %s, %s", row->site.type,
            human_counted(row->site.amount.count, "object").text,
            human_counted(row->site.amount.bytes, "byte").text);
    write_process(file, report, row->site.pid);
    if (row->window_ids[0])
        fprintf(file, "\n    in window%s %s", row->window_ids[1] ? "s" : "", ids);
    fputs(row->has_more_ids ? " and more\n" : "\n", file);
    for (; *lines; lines++)
        fprintf(file, "    %s\n", *lines);
}

static void write_violations(struct text_writer *writer, bool is_brief)
{
    FILE *file = writer->file;
    const struct report *report = writer->report;
    const GArray *rows = report->tally.sites;
    int most = is_brief ? VIOLATIONS_ON_A_SCREEN : MAX(writer->options->top, VIOLATIONS_TO_LIST);
    guint listed = MIN(rows->len, (guint)most);
    g_autoptr(GPtrArray) shown = g_ptr_array_new();

    for (guint i = 0; i < listed; i++)
        g_ptr_array_add(shown, row_at(rows, i));

    g_autoptr(StackTexts) stacks = stacks_of(
        writer, column_named(&violations_table, "stack"), shown,
        (struct stack_style){is_brief ? FRAMES_ON_A_SCREEN : FRAMES_OF_A_VIOLATION, false, "at "});

    for (guint i = 0; i < listed; i++)
        write_violation(file, report, row_at(rows, i), stacks->lines->pdata[i]);
    write_new_notes(writer);
    if (listed < rows->len)
        fprintf(file, "\n... and %s more sites, which --top and -f json show\n",
                human_count(rows->len - listed).text);
}

/* The sites that grew say more than all the sites of their windows. */
static bool has_growth(const struct report *report)
{
    FOR_EACH_ROW (const struct listing, listing, report->listings)
        if (listing->is_of_verdict && listing->names[0].key && listing->rows->len)
            return true;
    return false;
}

void text_write_violations(FILE *file, const struct report *report,
                           const struct output_options *options)
{
    g_autoptr(GPtrArray) notes = g_ptr_array_new();

    if (!has_growth(report))
        write_violations(&(struct text_writer){file, report, options, notes}, true);
}

void text_write_summary(FILE *file, const struct report *report, unsigned top, bool with_warnings)
{
    g_autoptr(GArray) summary = report_summary(report, top);

    FOR_EACH_ROW (const struct summary_line, line, summary)
        fprintf(file, "%-*s %s\n", LABEL_COLUMNS, line->label, line->text);
    for (guint i = 0; with_warnings && i < report->warnings->len; i++)
        fprintf(file, "%-*s %s\n", LABEL_COLUMNS, "Warning",
                (const char *)report->warnings->pdata[i]);
}

void text_write_verdict(FILE *file, const struct report *report)
{
    fprintf(file, "%c%s\n", g_ascii_toupper(report->verdict.text[0]), report->verdict.text + 1);
}

/* On standard output a broken limit takes one screen. */
static void write_text(FILE *file, const struct report *report,
                       const struct output_options *options)
{
    g_autoptr(GPtrArray) notes = g_ptr_array_new();
    struct text_writer writer = {file, report, options, notes};
    bool is_broken = report->verdict.status == LIMITS_BROKEN;
    bool is_brief = is_broken && !options->with_warnings && !options->is_top_given;

    text_write_summary(file, report, (unsigned)options->top, options->with_warnings);
    FOR_EACH_ROW (const struct listing, listing, report->listings)
        if (!listing->is_of_verdict && !is_brief)
            write_listing(&writer, listing);
    if (!report->verdict.status)
        return;
    fputc('\n', file);
    text_write_verdict(file, report);
    FOR_EACH_ROW (const struct listing, listing, report->listings)
        if (listing->is_of_verdict && is_broken)
            write_listing(&writer, listing);
    if (is_brief)
        text_write_violations(file, report, options);
    else
        write_violations(&writer, false);
}

const struct format text_format = {"text",     {".txt"},        "tables for people",
                                   write_text, SPELLING_SOURCE, .shows_diffs = true};
