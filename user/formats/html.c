/* The whole report as one page that needs no network. This file writes its data, whose shape is in
 * page/data.d.ts; the scripts in page/ draw it. */
#include "frame_style.h"
#include "html_lanes.h"
#include "json_stream.h"
#include "page_files.h"
#include "saturate.h"
#include "tables.h"
#include "text_sections.h"

#include <inttypes.h>

/* Bytes and objects share a tree, and so do calls and elapsed time. */
static const char *const tree_names[METRIC_DEFAULT] = {[METRIC_BYTES] = "alloc",
                                                       [METRIC_CPU] = "cpu",
                                                       [METRIC_WAIT] = "wait",
                                                       [METRIC_CALLS] = "calls",
                                                       [METRIC_APPLICATION] = "application",
                                                       [METRIC_LIVE] = "live",
                                                       [METRIC_THROWS] = "throws"};

/* The text report's lines, as pairs of a label and a text. */
static json_t *summary_of(const struct report *report, unsigned top)
{
    char *text = NULL;
    size_t size = 0;
    FILE *file = open_memstream(&text, &size);
    json_t *pairs = json_array();

    text_summary(file, report, top);
    fclose(file);

    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);

    for (char **line = lines; *line && strlen(*line) > LABEL_COLUMNS; line++) {
        (*line)[LABEL_COLUMNS - 1] = '\0';
        json_array_append_new(pairs, json_pack("[ss]", g_strchomp(*line), *line + LABEL_COLUMNS));
    }
    free(text);
    return pairs;
}

static json_t *verdict_in(const struct report *report)
{
    if (!report->verdict.status)
        return json_null();

    g_autofree char *text = text_verdict(report);

    return json_pack("{sb ss}", "passed", report->verdict.status == LIMITS_PASSED, "text", text);
}

static json_t *table_of(const struct report *report, const struct table *table)
{
    static const char *const units[] = {"text", "word",  "stack", "method", "type",
                                        "id",   "count", "bytes", "ns",     "moment"};
    json_auto_t *objects = table->rows(report);
    json_t *columns = json_array(), *rows = json_array();

    for (size_t i = 0; i < json_array_size(objects); i++)
        json_array_append_new(rows, json_array());
    for (const struct column *column = table->columns; column->key; column++) {
        if (!column_is_in(column, report))
            continue;
        json_array_append_new(
            columns, json_pack("{ss ss}", "label", column->label, "unit", units[column->unit]));
        for (size_t i = 0; i < json_array_size(objects); i++)
            json_array_append(json_array_get(rows, i),
                              json_object_get(json_array_get(objects, i), column->key));
    }
    return json_pack("{ss ss ss so so}", "name", table->name, "title", table->title, "tree",
                     tree_names[table->metric], "columns", columns, "rows", rows);
}

static json_t *tables_of(const struct report *report)
{
    json_t *list = json_array();

    for (const struct table *const *table = tables; *table; table++) {
        if ((*table)->is_in(report))
            json_array_append_new(list, table_of(report, *table));
    }
    return list;
}

static json_t *series_of(const struct activity_series *series, size_t step_count)
{
    json_t *bytes = json_array(), *objects = json_array();

    for (size_t step = 0; step < step_count; step++) {
        json_array_append_new(bytes, json_integer(integer(series->steps[step].bytes)));
        json_array_append_new(objects, json_integer(integer(series->steps[step].count)));
    }
    return json_pack("{ss so so}", "name", series->name ? series->name : "other types", "bytes",
                     bytes, "objects", objects);
}

static json_t *live_history_of(const struct lifetime_tables *lifetimes)
{
    json_t *list = json_array();

    for (guint first = 0; first < MIN(lifetimes->series->len, ACTIVITY_TYPES + 1); first++) {
        struct live_series *const *all = (void *)lifetimes->series->pdata;
        guint end = first < ACTIVITY_TYPES ? first + 1 : lifetimes->series->len;
        json_t *bytes = json_array();

        for (size_t step = 0; step < lifetimes->step_count; step++) {
            uint64_t sum = 0;

            for (guint i = first; i < end; i++)
                saturating_add(&sum, all[i]->bytes[step]);
            json_array_append_new(bytes, json_integer(integer(sum)));
        }
        json_array_append_new(list,
                              json_pack("{ss so}", "name",
                                        first < ACTIVITY_TYPES ? all[first]->name : "other types",
                                        "bytes", bytes));
    }
    return json_pack("{sI so}", "stepNs", integer(lifetimes->step_ns), "series", list);
}

static json_t *timeline_of(const struct report *report)
{
    const struct activity_table *activity = report->activity;
    json_t *series = json_array(), *cpu = json_array(), *pauses = json_array();

    for (size_t i = 0; i < activity->series_count; i++)
        json_array_append_new(series, series_of(&activity->series[i], activity->step_count));
    for (size_t step = 0; report->has_cpu && step < activity->step_count; step++)
        json_array_append_new(cpu, json_integer(integer(activity->cpu_samples[step])));
    for (guint i = 0; i < report->gc.pauses->len; i++) {
        const struct pause_row *row = &g_array_index(report->gc.pauses, struct pause_row, i);

        json_array_append_new(pauses,
                              json_pack("[II]", integer(report_elapsed_ns(report, row->start_ns)),
                                        integer(row->length_ns)));
    }
    return json_pack("{sI sI sI si so so so so}", "startNs",
                     integer(report_elapsed_ns(report, report->start_ns)), "lengthNs",
                     integer(report->duration_ns), "stepNs", integer(activity->step_ns), "hz",
                     report->recording->settings.cpu_hz, "series", series, "cpu", cpu, "pauses",
                     pauses, "live", live_history_of(&report->lifetimes));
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

/* Returns its node. */
static uint32_t add_site(struct call_tree *tree, const struct report *report, enum metric metric,
                         const struct site_row *site, struct amount amount)
{
    struct site_path path;

    site_path_of(&path, report, site, site_process_frame(report, site), metric_has_types(metric));
    return call_tree_add(tree, &path, metric == METRIC_APPLICATION ? amount.samples : amount.bytes,
                         amount.count);
}

struct part {
    uint64_t row, node, bytes, count;
};

static int compare_parts(const void *left, const void *right)
{
    return memcmp(left, right, sizeof(struct part));
}

static void write_parts(FILE *file, struct call_tree *tree, const struct report *report,
                        const struct table *table)
{
    g_autoptr(GArray) sites = table->sites(report);
    g_autofree struct part *parts = g_new(struct part, sites->len + 1);

    for (guint i = 0; i < sites->len; i++) {
        const struct row_site *it = &g_array_index(sites, struct row_site, i);
        uint32_t node = add_site(tree, report, table->metric, &it->site, (struct amount){0});

        parts[i] = (struct part){it->row, node, it->site.amount.bytes, it->site.amount.count};
    }
    qsort(parts, sites->len, sizeof(*parts), compare_parts); /* the same page for the same log */
    fprintf(file, "\"%s\":[", table->name);
    for (guint i = 0; i < sites->len; i++)
        fprintf(file, "%s%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%" PRIu64, i ? "," : "", parts[i].row,
                parts[i].node, parts[i].bytes, parts[i].count);
    fputc(']', file);
}

static void write_tree(FILE *file, const struct report *report, enum metric metric)
{
    const GArray *sites = metric_tables(report, metric)->sites;
    g_autoptr(CallTree) tree = call_tree_new();
    json_t *frames = json_array();
    const char *separator = "";

    for (guint i = 0; i < sites->len; i++) {
        const struct site_row *site = &g_array_index(sites, struct site_row, i);

        add_site(tree, report, metric, site, site->amount);
    }
    fputs("{\"parts\":{", file);
    for (const struct table *const *table = tables; *table; table++) {
        if (!(*table)->sites || (*table)->metric != metric || !(*table)->is_in(report))
            continue;
        fputs(separator, file);
        write_parts(file, tree, report, *table);
        separator = ",";
    }
    for (guint i = 0; i < tree->frames->len; i++) {
        struct frame frame = g_array_index(tree->frames, struct frame, i);

        json_array_append_new(frames, json_pack("[si]", frame.name, frame_style_of(frame)));
    }
    fputs("},\n\"frames\":", file);
    json_put(file, frames);
    fputs(",\n\"nodes\":[", file);
    write_nodes(file, tree);
    fputs("]}", file);
}

static void write_data(FILE *file, const struct report *report,
                       const struct output_options *options)
{
    g_autofree char *title = report_title(report);

    fputs("{\"report\":", file);
    json_put(file, json_pack("{ss ss so so so so so}", "title", title, "metric",
                             metrics[metric_in(report, options->metric)].name, "summary",
                             summary_of(report, (unsigned)options->top), "warnings",
                             json_texts((const char *const *)report->warnings->pdata,
                                        report->warnings->len),
                             "verdict", verdict_in(report), "timeline", timeline_of(report),
                             "tables", tables_of(report)));
    fputs(",\n\"lanes\":", file);
    html_write_lanes(file, report);
    fputs(",\n\"trees\":{", file);
    for (int metric = 0; metric < METRIC_DEFAULT; metric++) {
        if (!tree_names[metric])
            continue;
        fprintf(file, "%s\n\"%s\":", metric ? "," : "", tree_names[metric]);
        write_tree(file, report, metric);
    }
    fputs("}}", file);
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

const struct format html_format = {
    "html",     {".html", ".htm"},           "the whole report, in one offline page",
    write_html, .spelling = SPELLING_SOURCE, .needs_activity = true};
