/* The report for people: its summary, its listings and the verdict. Names come last on a line, so
 * none is ever cut. */
#include "fit.h"
#include "format.h"
#include "line_rows.h"
#include "stack_text.h"
#include "verdict.h"

#define LABEL_COLUMNS 12
#define FIGURE_COLUMNS 10 /* at least */
#define ERROR_COLUMNS 7
#define NAME_COLUMNS 48 /* a longer one pushes on the rest of its own row */
#define LEAST_SHOWN_PERCENT 0.05
#define FRAMES_OF_A_STACK 8
#define VIOLATIONS_TO_LIST 100 /* or more, with --top */
#define FRAMES_OF_A_VIOLATION 64

struct text_writer {
    FILE *file;
    const struct report *report;
    const struct output_options *options;
    GPtrArray *notes; /* those of the report so far, each once */
    guint notes_written;
};

/* A listing as it is being written. */
struct sheet {
    FILE *file;
    const struct report *report;
    const struct listing *listing;
    const struct table_column *columns[MAX_LISTED_FIGURES + 1]; /* of its figures, and then NULL */
    int widths[MAX_LISTED_FIGURES];
    size_t name_widths[MAX_LISTED_NAMES]; /* 0 for one that no row has */
    /* Of each figure, if a row that is shown has an error. */
    const struct table_column *bounds[MAX_LISTED_FIGURES];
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

/* All that is known of it is that its share rounds to nothing. */
static bool is_speck(const struct sheet *sheet, const void *row)
{
    const struct table_column *bounds = bounds_column(sheet->listing->type, sheet->columns[0]);

    if (!bounds || !sheet->listing->whole)
        return false;

    uint64_t high = (uint64_t)cell_of(bounds + 1, row).number;

    return percent_of(high, sheet->listing->whole) < LEAST_SHOWN_PERCENT &&
           error_of((uint64_t)cell_of(sheet->columns[0], row).number,
                    (uint64_t)cell_of(bounds, row).number, high) > TOO_UNCERTAIN_TO_RANK;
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
        void *row = row_at(listing->rows, i);

        if (is_listed(sheet, row) && (top > DEFAULT_TOP || !is_speck(sheet, row)))
            g_ptr_array_add(rows, row);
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

static double error_in(const struct sheet *sheet, size_t figure, const void *row)
{
    return error_of((uint64_t)cell_of(sheet->columns[figure], row).number,
                    (uint64_t)cell_of(sheet->bounds[figure], row).number,
                    (uint64_t)cell_of(sheet->bounds[figure] + 1, row).number);
}

static int write_error(const struct sheet *sheet, size_t figure, const void *row)
{
    if (!sheet->bounds[figure])
        return 0;

    double error = row ? error_in(sheet, figure, row) : 0;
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
        used += write_error(sheet, i, row);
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

static const char *name_in(const struct sheet *sheet, size_t index, const void *row)
{
    const struct listed *name = &sheet->listing->names[index];

    return row ? cell_of(column_named(sheet->listing->type, name->key), row).text : name->heading;
}

static void measure_names(struct sheet *sheet, const GPtrArray *rows)
{
    for (size_t i = 0; sheet->listing->names[i].key; i++) {
        for (guint r = 0; r < rows->len; r++) {
            size_t width = columns_of(name_in(sheet, i, rows->pdata[r]));

            if (width)
                sheet->name_widths[i] = MAX(sheet->name_widths[i], strlen(name_in(sheet, i, NULL)));
            if (width <= NAME_COLUMNS)
                sheet->name_widths[i] = MAX(sheet->name_widths[i], width);
        }
    }
}

/* Their headings, if `row` is NULL. */
static void write_names(const struct sheet *sheet, const void *row)
{
    size_t padding = 0;

    for (size_t i = 0; sheet->listing->names[i].key; i++) {
        const char *name = *name_in(sheet, i, row) ? name_in(sheet, i, row) : "-";

        if (!sheet->name_widths[i])
            continue;
        fprintf(sheet->file, "%*s  %s", (int)padding, "", name);
        padding = saturating_span(columns_of(name), sheet->name_widths[i]);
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
static void write_row(const struct sheet *sheet, const void *row, const char *const *lines,
                      bool is_path)
{
    const struct listing *listing = sheet->listing;
    const struct table_column *pid = column_named(listing->type, "pid");
    g_autoptr(GString) subject = g_string_new(NULL);
    size_t next = 0;
    int indent = write_figures(sheet, row) + 2;

    write_names(sheet, row);
    if (listing->subject)
        append_subject(subject, listing, row);
    if (!subject->len && lines[0])
        g_string_append(subject, lines[next++]);
    if (subject->len)
        fprintf(sheet->file, "  %s", subject->str);
    if (pid)
        write_process(sheet->file, sheet->report, (uint32_t)cell_of(pid, row).number);
    fputc('\n', sheet->file);
    for (; lines[next]; next++)
        fprintf(sheet->file, "%*s%s%s\n", indent, "",
                is_path ? "-> "
                : next  ? "  "
                        : "",
                lines[next]);
}

static void write_rows(struct text_writer *writer, const struct sheet *sheet, const GPtrArray *rows)
{
    static const char *const none[] = {NULL}, *const unknown[] = {NAME_UNKNOWN, NULL};
    const struct table_type *type = sheet->listing->type;
    const struct table_column *below =
        sheet->listing->lines ? column_named(type, sheet->listing->lines) : NULL;
    g_autoptr(StackTexts) stacks =
        below && below->unit == UNIT_STACK
            ? stacks_of(writer, below, rows, (struct stack_style){FRAMES_OF_A_STACK, true, ""})
            : NULL;

    for (guint r = 0; r < rows->len; r++) {
        const char *const *lines = stacks  ? stacks->lines->pdata[r]
                                   : below ? cell_of(below, rows->pdata[r]).texts
                                           : none;

        write_row(sheet, rows->pdata[r], below && !*lines ? unknown : lines, below && !stacks);
    }
    for (const char *const *key = type->notes; *key; key++) {
        for (guint r = 0; r < rows->len; r++)
            add_note(writer, cell_of(column_named(type, *key), rows->pdata[r]).text);
    }
}

/* Sets the sheet's bounds, and returns the worst error that it shows. */
static double find_errors(struct sheet *sheet, const GPtrArray *rows)
{
    double worst = 0;

    for (size_t i = 0; sheet->columns[i]; i++) {
        double own = 0;

        if (!i || sheet->listing->figures[i].has_error)
            sheet->bounds[i] = bounds_column(sheet->listing->type, sheet->columns[i]);
        for (guint r = 0; sheet->bounds[i] && r < rows->len; r++)
            own = MAX(own, error_in(sheet, i, rows->pdata[r]));
        sheet->bounds[i] = own > 0 ? sheet->bounds[i] : NULL;
        worst = MAX(worst, own);
    }
    return worst;
}

static void write_listing(struct text_writer *writer, const struct listing *listing)
{
    FILE *file = writer->file;
    struct sheet sheet = {file, writer->report, listing};

    for (size_t i = 0; listing->figures[i].key; i++)
        sheet.columns[i] = column_named(listing->type, listing->figures[i].key);
    g_assert(sheet.columns[0]);

    g_autoptr(GPtrArray) rows = pick_rows(&sheet, (unsigned)writer->options->top);

    if (!rows->len)
        return;
    for (size_t i = 0; sheet.columns[i]; i++) {
        size_t width = strlen(listing->figures[i].heading);

        for (guint r = 0; r < rows->len; r++)
            width = MAX(width, strlen(spell(sheet.columns[i], rows->pdata[r], false).text));
        sheet.widths[i] = (int)MAX(width + (i ? 2 : 0),
                                   sheet.columns[i]->unit == UNIT_ID ? 0 : FIGURE_COLUMNS + !!i);
    }

    double worst = find_errors(&sheet, rows);

    fprintf(file, "\n%s\n", listing->title);

    int indent = write_figures(&sheet, NULL) + 2;

    measure_names(&sheet, rows);
    write_names(&sheet, NULL);
    fprintf(file, "%s%s\n", listing->heading ? "  " : "", listing->heading ? listing->heading : "");
    write_rows(writer, &sheet, rows);
    if (listing->counts_rest && rows->len < listing->rows->len)
        fprintf(file, "%*sand %s more\n", indent, "",
                human_count(listing->rows->len - rows->len).text);
    if (worst > TOO_UNCERTAIN_TO_RANK)
        fprintf(file, "%*s? too uncertain to rank\n", sheet.widths[0] + ERROR_COLUMNS, "");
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

static void write_verdict(struct text_writer *writer)
{
    FILE *file = writer->file;
    const struct report *report = writer->report;
    const GArray *rows = report->tally.sites;
    guint listed = MIN(rows->len, (guint)MAX(writer->options->top, VIOLATIONS_TO_LIST));
    g_autoptr(GPtrArray) shown = g_ptr_array_new();

    for (guint i = 0; i < listed; i++)
        g_ptr_array_add(shown, row_at(rows, i));

    g_autoptr(StackTexts) stacks =
        stacks_of(writer, column_named(&violations_table, "stack"), shown,
                  (struct stack_style){FRAMES_OF_A_VIOLATION, false, "at "});

    fprintf(file, "\n%c%s\n", g_ascii_toupper(report->verdict.text[0]), report->verdict.text + 1);
    for (guint i = 0; i < listed; i++)
        write_violation(file, report, row_at(rows, i), stacks->lines->pdata[i]);
    write_new_notes(writer);
    if (listed < rows->len)
        fprintf(file, "\n... and %s more sites, which --top and -f json show\n",
                human_count(rows->len - listed).text);
}

static void write_text(FILE *file, const struct report *report,
                       const struct output_options *options)
{
    unsigned top = (unsigned)options->top;
    g_autoptr(GArray) summary = report_summary(report, top);
    g_autoptr(GPtrArray) notes = g_ptr_array_new();
    struct text_writer writer = {file, report, options, notes};

    FOR_EACH_ROW (const struct summary_line, line, summary)
        fprintf(file, "%-*s %s\n", LABEL_COLUMNS, line->label, line->text);
    for (guint i = 0; options->with_warnings && i < report->warnings->len; i++)
        fprintf(file, "%-*s %s\n", LABEL_COLUMNS, "Warning",
                (const char *)report->warnings->pdata[i]);
    for (guint i = 0; i < report->listings->len; i++)
        write_listing(&writer, row_at(report->listings, i));
    if (report->verdict.status)
        write_verdict(&writer);
}

const struct format text_format = {"text",     {".txt"},        "tables for people",
                                   write_text, SPELLING_SOURCE, .shows_diffs = true};
