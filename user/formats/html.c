/* The whole report as one page that needs no network. This file writes its data, whose shape is in
 * page/data.d.ts; the scripts in page/ draw it. */
#include "fit.h"
#include "format.h"
#include "frame_style.h"
#include "html_timeline.h"
#include "json_cells.h"
#include "page_files.h"
#include "printable.h"
#include "source_files.h"
#include "stack_text.h"

#include <inttypes.h>

#define ROWS_WITH_SOURCE 200 /* a page is passed around, and must not become a copy of the code */
#define SOURCE_COLUMNS 240

static json_t *summary_of(const struct report *report, unsigned top)
{
    g_autoptr(GArray) lines = report_summary(report, top);
    json_t *pairs = json_array();

    FOR_EACH_ROW (const struct summary_line, line, lines)
        json_array_append_new(pairs, json_pack("[ss]", line->label, line->text));
    return pairs;
}

/* For each row, in thousandths of its figure. NULL if the column has no bounds. */
static json_t *errors_of(const struct table *table, const struct table_column *column)
{
    const struct table_column *bounds = bounds_column(table->type, column);
    json_t *errors = bounds ? json_array() : NULL;

    for (guint i = 0; bounds && i < table->rows->len; i++) {
        const void *row = row_at(table->rows, i);
        double error =
            error_of((uint64_t)cell_of(column, row).number, (uint64_t)cell_of(bounds, row).number,
                     (uint64_t)cell_of(bounds + 1, row).number);

        json_array_append_new(errors,
                              json_integer(error > 0 ? (int)CLAMP(1000 * error + 0.5, 1, 1e6) : 0));
    }
    return errors;
}

static json_t *source_text(const char *line)
{
    g_autoptr(GString) spaced = g_string_new(NULL);

    append_cut(spaced, line, SOURCE_COLUMNS);
    g_string_replace(spaced, "\t", "    ", 0);

    g_autofree char *clean = printable(spaced->str);

    return json_string(clean);
}

/* For each of the first rows, the source around its line, or null. */
static json_t *sources_of(const struct table *table, struct source_files *files)
{
    json_t *list = json_array();

    for (guint i = 0; table->type->has_source && i < MIN(table->rows->len, ROWS_WITH_SOURCE); i++) {
        const struct source_line *line = row_at(table->rows, i);
        struct source_excerpt excerpt = source_files_around(files, *line);
        json_auto_t *lines = json_array();

        for (uint32_t n = 0; n < excerpt.count; n++)
            json_array_append_new(lines, source_text(excerpt.lines[n]));
        json_array_append_new(
            list, excerpt.count
                      ? json_pack("{sI sO}", "first", integer(excerpt.first), "lines", lines)
                      : json_null());
    }
    return list;
}

/* Each text, with the rows that have it. */
static json_t *notes_of(const struct table *table)
{
    json_t *notes = json_object();

    for (const char *const *key = table->type->notes; *key; key++) {
        const struct table_column *column = column_named(table->type, *key);

        for (guint i = 0; i < table->rows->len; i++) {
            const char *text = cell_of(column, row_at(table->rows, i)).text;

            if (!*text)
                continue;
            if (!json_object_get(notes, text))
                json_object_set_new(notes, text, json_array());
            json_array_append_new(json_object_get(notes, text), json_integer(i));
        }
    }
    return notes;
}

/* A stack's frames have their lines. */
static json_t *page_cell(const struct report *report, const struct table_column *column,
                         const void *row)
{
    if (column->unit != UNIT_STACK)
        return json_column(report, column, row);

    g_auto(GStrv) frames = stack_text_whole(report->names, (uint32_t)cell_of(column, row).number);

    return json_texts((const char *const *)frames, g_strv_length(frames));
}

static json_t *table_of(const struct report *report, const struct table *table,
                        struct source_files *files)
{
    static const char *const units[] = {
        [UNIT_TEXT] = "text",  [UNIT_WORD] = "word",    [UNIT_METHOD] = "method",
        [UNIT_TYPE] = "type",  [UNIT_ID] = "id",        [UNIT_PROCESS] = "id",
        [UNIT_FLAG] = "word",  [UNIT_COUNT] = "count",  [UNIT_BYTES] = "bytes",
        [UNIT_NS] = "ns",      [UNIT_PERCENT] = "id",   [UNIT_MOMENT] = "moment",
        [UNIT_DATE] = "word",  [UNIT_STACK] = "stack",  [UNIT_TEXTS] = "text",
        [UNIT_PATH] = "stack", [UNIT_DURATIONS] = "ns", [UNIT_TABLE] = "text",
        [UNIT_FILE] = "file",  [UNIT_LINE] = "line",    [UNIT_INFERRED] = "inferred"};
    const struct table_type *type = table->type;
    json_t *columns = json_array(), *rows = json_array();

    for (guint i = 0; i < table->rows->len; i++)
        json_array_append_new(rows, json_array());
    for (const struct table_column *column = type->columns; column->key; column++) {
        if (!column_is_shown(report, column) || !*column->label)
            continue;
        json_array_append_new(columns,
                              json_pack("{ss ss so*}", "label", column->label, "unit",
                                        units[column->unit], "errors", errors_of(table, column)));
        for (guint i = 0; i < table->rows->len; i++)
            json_array_append_new(json_array_get(rows, i),
                                  page_cell(report, column, row_at(table->rows, i)));
    }
    return json_pack("{ss ss ss? so so sb so so}", "name", type->name, "title", type->title,
                     "metric", type->metric, "columns", columns, "rows", rows, "isLeading",
                     type->is_leading || type->is_foremost, "notes", notes_of(table), "sources",
                     sources_of(table, files));
}

static json_t *tables_of(const struct report *report, const struct output_options *options)
{
    g_autoptr(SourceFiles) files = source_files_new(options->source_folders);
    json_t *list = json_array();
    size_t foremost = 0;

    FOR_EACH_ROW (const struct table, table, report->tables)
        if (table->type->name && report_shows(report, table->type->modes))
            json_array_insert_new(list,
                                  table->type->is_foremost ? foremost++ : json_array_size(list),
                                  table_of(report, table, files));
    return list;
}

/* Four numbers for each node, which as JSON values would take far more memory. */
static void write_nodes(FILE *file, const struct call_tree *tree)
{
    for (guint i = 0; i < tree->nodes->len; i++) {
        const struct call_node *node = &g_array_index(tree->nodes, struct call_node, i);

        fprintf(file, "%s%u,%u,%" PRIu64 ",%" PRIu64, i ? "," : "", i - node->parent, node->frame,
                node->self[0], node->self[1]);
    }
}

/* Two metrics that have the same stacks share a tree. */
struct tree {
    struct call_tree *calls;
    const struct report *report;
    const struct stacks *first;
    enum measure values[TREE_VALUES];
};

/* Returns its node. */
static uint32_t add_site(const struct tree *tree, const struct site_row *site, struct amount amount)
{
    struct site_path path;

    site_path_of(&path, tree->report, site, report_process_label(tree->report, site->pid),
                 metric_has_types(tree->first->metric));
    return call_tree_add(tree->calls, &path, amount.values[tree->values[0]],
                         amount.values[tree->values[1]]);
}

struct part {
    uint64_t row, node, values[TREE_VALUES];
};

static int compare_parts(const void *left, const void *right)
{
    return memcmp(left, right, sizeof(struct part));
}

static void write_parts(FILE *file, const struct tree *tree, const struct table *table)
{
    guint count = (table->parts ? table->parts : table->rows)->len;
    g_autofree struct part *parts = g_new(struct part, count + 1);

    for (guint i = 0; i < count; i++) {
        struct row_site it = table->parts
                                 ? g_array_index(table->parts, struct row_site, i)
                                 : (struct row_site){i, *(struct site_row *)row_at(table->rows, i)};
        const uint64_t *values = it.site.amount.values;
        uint32_t node = add_site(tree, &it.site, (struct amount){0});

        parts[i] = (struct part){it.row, node, {values[tree->values[0]], values[tree->values[1]]}};
    }
    qsort(parts, count, sizeof(*parts), compare_parts); /* the same page for the same log */
    fprintf(file, "\"%s\":[", table->type->name);
    for (guint i = 0; i < count; i++)
        fprintf(file, "%s%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%" PRIu64, i ? "," : "", parts[i].row,
                parts[i].node, parts[i].values[0], parts[i].values[1]);
    fputc(']', file);
}

static json_t *metric_of(const struct metric *metric, const char *name)
{
    return json_pack("{ss ss ss ss ss? sb}", "name", name, "unit", metric->unit, "stacks",
                     metric->table, "verb", metric->verb, "origin", metric->origin, "isTraced",
                     metric->is_traced);
}

/* Takes over `metrics`. */
static void write_calls(FILE *file, const struct call_tree *calls, json_t *metrics)
{
    json_t *frames = json_array();

    FOR_EACH_ROW (const struct frame, frame, calls->frames)
        json_array_append_new(frames, json_pack("[si]", frame->name, frame_style_of(*frame)));
    fputs("\"metrics\":", file);
    json_put(file, metrics);
    fputs(",\n\"frames\":", file);
    json_put(file, frames);
    fputs(",\n\"nodes\":[", file);
    write_nodes(file, calls);
    fputs("]}", file);
}

/* One for each metric that both sides have, with the old values and the new. */
static void write_diff_trees(FILE *file, const struct report *diff)
{
    const char *separator = "";

    FOR_EACH_ROW (const struct stacks, stacks, diff->sides[SIDE_NEW]->stacks) {
        const struct metric *metric = stacks->metric;

        if (!report_stacks(diff->sides[SIDE_OLD], metric->name))
            continue;

        g_autoptr(CallTree) calls = call_tree_of(diff, metric);

        fprintf(file, "%s{\"isDiff\":true,\"parts\":{},", separator);
        write_calls(file, calls,
                    json_pack("[oo]", metric_of(metric, report_text(diff, "%s, old", metric->name)),
                              metric_of(metric, metric->name)));
        separator = ",\n";
    }
}

static json_t *metrics_of(const struct stacks *stacks, guint count)
{
    json_t *list = json_array();

    for (guint i = 0; i < count; i++)
        json_array_append_new(list, metric_of(stacks[i].metric, stacks[i].metric->name));
    return list;
}

static void write_tree(FILE *file, const struct report *report, const struct stacks *stacks,
                       guint count)
{
    g_autoptr(CallTree) calls = call_tree_new();
    struct tree tree = {
        calls, report, stacks, {stacks->metric->value, stacks[count - 1].metric->value}};
    const char *separator = "";

    FOR_EACH_ROW (const struct site_row, site, stacks->tables->sites)
        add_site(&tree, site, site->amount);
    fputs("{\"parts\":{", file);
    FOR_EACH_ROW (const struct table, table, report->tables) {
        if (!(table->parts || table->type->has_sites) ||
            report_sites(report, table->type->metric) != stacks->tables)
            continue;
        fputs(separator, file);
        write_parts(file, &tree, table);
        separator = ",";
    }
    fputs("},\n", file);
    write_calls(file, calls, metrics_of(stacks, count));
}

static void write_data(FILE *file, const struct report *report,
                       const struct output_options *options)
{
    g_autofree char *title = report_title(report);
    json_t *verdict = report->verdict.status
                          ? json_pack("{sb ss}", "passed", report->verdict.status == LIMITS_PASSED,
                                      "text", report->verdict.text)
                          : json_null();

    fputs("{\"report\":", file);
    json_put(file, json_pack("{ss ss so so so so}", "title", title, "metric",
                             report_metric_for(report, options->metric)->name, "summary",
                             summary_of(report, (unsigned)options->top), "warnings",
                             json_texts((const char *const *)report->warnings->pdata,
                                        report->warnings->len),
                             "verdict", verdict, "tables", tables_of(report, options)));
    fputs(",\n\"timeline\":", file);
    html_write_timeline(file, report);
    fputs(",\n\"lanes\":", file);
    html_write_lanes(file, report);
    fputs(",\n\"trees\":[", file);
    if (report_is_diff(report))
        write_diff_trees(file, report);
    for (guint i = 0, count; i < report->stacks->len; i += count) {
        const struct stacks *stacks = row_at(report->stacks, i);

        count = 1 + (i + 1 < report->stacks->len && stacks[1].tables == stacks->tables);
        fputs(i ? ",\n" : "\n", file);
        write_tree(file, report, stacks, count);
    }
    fputs("]}", file);
}

/* Writes the template up to `mark`, and returns what follows that. */
static const char *write_up_to(FILE *file, const char *rest, const char *mark)
{
    const char *at = strstr(rest, mark);

    fwrite(rest, 1, (size_t)(at - rest), file);
    return at + strlen(mark);
}

static void write_html(FILE *file, const struct report *report,
                       const struct output_options *options)
{
    const char *rest = write_up_to(file, page_template, "/* STYLE */");

    fputs(page_style, file);
    rest = write_up_to(file, rest, "\"DATA\"");
    write_data(file, report, options);
    rest = write_up_to(file, rest, "/* SCRIPT */");
    fputs(page_script, file);
    fputs(rest, file);
}

const struct format html_format = {"html",
                                   {".html", ".htm"},
                                   "the whole report, in one offline page",
                                   write_html,
                                   SPELLING_SOURCE,
                                   .shows_diffs = true,
                                   .needs_activity = true};
