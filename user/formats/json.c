/* The report for scripts, by each table's path. Keys are a promise: see docs/json.md. */
#include "format.h"
#include "json_cells.h"
#include "overview.h"

static json_t *warnings_of(const struct report *report)
{
    return json_texts((const char *const *)report->warnings->pdata, report->warnings->len);
}

/* What a diff says of each side, too. */
static json_t *outline_of(const struct report *report)
{
    const struct recording *recording = report->recording;
    const struct table *processes = report_table(report, &processes_table);
    json_t *root =
        json_pack("{sb sI sI}", "complete", recording->is_complete, "lost",
                  integer(recording->progress.lost), "duration_ns", integer(report->duration_ns));

    if (recording->has_command_exit)
        json_object_set_new(root, "command_exit", json_integer(recording->command_exit));
    json_object_set_new(root, "warnings", warnings_of(report));
    json_object_set_new(root, "processes", json_rows(report, processes->type, processes->rows));
    return root;
}

static void write_json(FILE *file, const struct report *report,
                       G_GNUC_UNUSED const struct output_options *options)
{
    json_auto_t *root =
        !report_is_diff(report)
            ? outline_of(report)
            : json_pack("{so so so}", "old", outline_of(report->sides[SIDE_OLD]), "new",
                        outline_of(report->sides[SIDE_NEW]), "warnings", warnings_of(report));

    FOR_EACH_ROW (const struct figure, figure, report->figures)
        json_set_at(root, figure->path, json_cell(report, figure->unit, figure->cell));
    FOR_EACH_ROW (const struct table, table, report->tables)
        if (table->type->path && report_shows(report, table->type->modes))
            json_set_at(root, table->type->path, json_rows(report, table->type, table->rows));
    json_dumpf(root, file, JSON_INDENT(2) | JSON_REAL_PRECISION(6));
    fputc('\n', file);
}

const struct format json_format = {
    "json", {".json"}, "everything, for scripts", write_json, .shows_diffs = true};
