/* The whole report as one page that needs no network. This folder writes its data, and the scripts
 * in page/ draw it. */
#include "format.h"
#include "json_cells.h"
#include "page.h"
#include "page_files.h"

static json_t *summary_of(const struct report *report, unsigned top)
{
    g_autoptr(GArray) lines = report_summary(report, top);
    json_t *pairs = json_array();

    FOR_EACH_ROW (const struct summary_line, line, lines)
        json_array_append_new(pairs, json_pack("[ss]", line->label, line->text));
    return pairs;
}

static json_t *processes_of(const struct report *report)
{
    json_t *list = json_array();

    FOR_EACH_ROW (const struct process_row, row, report->processes)
        json_array_append_new(list, json_pack("[Is]", integer(row->pid), row->label));
    return list;
}

static json_t *head_of(const struct report *report, const struct output_options *options)
{
    g_autofree char *title = report_title(report);
    json_t *verdict = report->verdict.status
                          ? json_pack("{sb ss}", "passed", report->verdict.status == LIMITS_PASSED,
                                      "text", report->verdict.text)
                          : json_null();

    return json_pack(
        "{ss ss so so so so sb sI sI si}", "title", title, "metric",
        report_metric_for(report, options->metric)->name, "summary",
        summary_of(report, (unsigned)options->top), "warnings",
        json_texts((const char *const *)report->warnings->pdata, report->warnings->len), "verdict",
        verdict, "processes", processes_of(report), "isDiff", report_is_diff(report), "startNs",
        integer(report_elapsed_ns(report, report->start_ns)), "lengthNs",
        integer(report->duration_ns), "hz", report->recording->settings.cpu_hz);
}

static void write_data(FILE *file, const struct report *report,
                       const struct output_options *options)
{
    g_autoptr(Packer) packer = packer_new();
    g_autoptr(PackedTree) stacks = packed_tree_new();
    g_autoptr(GHashTable) stack_nodes = g_hash_table_new(NULL, NULL);
    g_autoptr(SourceFiles) files = source_files_new(options->source_folders);
    struct page page = {report, packer, stacks, stack_nodes, files, json_object()};
    json_t *data = head_of(report, options);

    json_object_set_new(data, "tables", page_tables(&page));
    json_object_set_new(data, "facts", page_facts(&page));
    json_object_set_new(data, "lanes", page_lanes(&page));
    json_object_set_new(data, "stacks", packer_tree(packer, stacks));
    json_object_set_new(data, "sources", page.sources);
    packer_write(packer, file, data);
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
                                   .needs_facts = true};
