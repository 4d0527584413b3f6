/* The report for scripts. Keys are a promise: see docs/usage.md. */
#include "format.h"

#include <jansson.h>

static json_int_t integer(uint64_t number)
{
    return (json_int_t)number; /* the analyses keep their sums in range */
}

static json_t *processes_of(const struct report *report)
{
    const GArray *rows = report->recording->processes;
    json_t *list = json_array();

    for (guint i = 0; i < rows->len; i++) {
        const struct process_row *row = &g_array_index(rows, struct process_row, i);
        struct amount alloc = site_tables_of_process(&report->alloc, row->pid);
        json_t *process = json_pack("{sI ss ss}", "pid", integer(row->pid), "name", row->name,
                                    "runtime", row->runtime);

        if (report->has_alloc)
            json_object_update_new(process,
                                   json_pack("{sI sI}", "alloc_bytes", integer(alloc.bytes),
                                             "alloc_count", integer(alloc.count)));
        if (report->has_cpu)
            json_object_set_new(
                process, "cpu_samples",
                json_integer(integer(site_tables_of_process(&report->cpu, row->pid).count)));
        json_array_append_new(list, process);
    }
    return list;
}

static json_t *types_of(const GArray *rows)
{
    json_t *list = json_array();

    for (guint i = 0; i < rows->len; i++) {
        const struct type_row *row = &g_array_index(rows, struct type_row, i);

        json_array_append_new(list, json_pack("{ss sI sI sI}", "name", row->name, "count",
                                              integer(row->amount.count), "bytes",
                                              integer(row->amount.bytes), "samples",
                                              integer(row->amount.samples)));
    }
    return list;
}

static json_t *methods_of(const GArray *rows)
{
    json_t *list = json_array();

    for (guint i = 0; i < rows->len; i++) {
        const struct method_row *row = &g_array_index(rows, struct method_row, i);

        json_array_append_new(list, json_pack("{ss sI sI sI sI}", "name", row->name, "self_bytes",
                                              integer(row->self.bytes), "total_bytes",
                                              integer(row->total.bytes), "self_count",
                                              integer(row->self.count), "total_count",
                                              integer(row->total.count)));
    }
    return list;
}

static json_t *alloc_of(const struct report *report)
{
    const struct site_tables *alloc = &report->alloc;

    return json_pack("{sb sI sI sI sI so so}", "exact", !report->is_sampled, "count",
                     integer(alloc->total.count), "bytes", integer(alloc->total.bytes), "samples",
                     integer(alloc->total.samples), "slots",
                     integer(report->recording->progress.slots), "types", types_of(alloc->types),
                     "methods", methods_of(alloc->methods));
}

static json_t *windows_of(const struct report *report)
{
    const GArray *rows = report->tally.allocating;
    json_t *list = json_array();

    for (guint i = 0; i < rows->len; i++) {
        const struct window_row *row = &g_array_index(rows, struct window_row, i);

        json_array_append_new(list, json_pack("{ss sI sI}", "id", row->id, "count",
                                              integer(row->amount.count), "bytes",
                                              integer(row->amount.bytes)));
    }
    return json_pack("{sI so}", "count", integer(report->tally.windows), "allocating", list);
}

static json_t *ignored_of(const GArray *rows)
{
    json_t *list = json_array();

    for (guint i = 0; i < rows->len; i++) {
        const struct ignored_row *row = &g_array_index(rows, struct ignored_row, i);

        json_array_append_new(list, json_pack("{ss sI sI}", "pattern", row->pattern, "count",
                                              integer(row->amount.count), "bytes",
                                              integer(row->amount.bytes)));
    }
    return list;
}

static json_t *texts_of(const char *const *texts, size_t count)
{
    json_t *list = json_array();

    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, json_string(texts[i]));
    return list;
}

static json_t *texts_in(const GPtrArray *texts)
{
    return texts_of((const char *const *)texts->pdata, texts->len);
}

static json_t *violation_of(const struct report *report, const struct judged_site *row)
{
    const char *frames[MAX_STACK_DEPTH];
    size_t depth = name_table_frames(report->names, row->site.stack, frames);

    return json_pack("{ss so sI sI so sI}", "type", row->site.type, "stack",
                     texts_of(frames, depth), "count", integer(row->site.amount.count), "bytes",
                     integer(row->site.amount.bytes), "window_ids",
                     texts_of(row->window_ids, row->id_count), "pid", integer(row->site.pid));
}

static json_t *limits_of(const struct report *report)
{
    static const char *const statuses[] = {
        [LIMITS_PASSED] = "passed", [LIMITS_BROKEN] = "broken", [LIMITS_UNCHECKED] = "unchecked"};
    const GArray *rows = report->tally.judged_sites;
    json_t *violations = json_array();

    for (guint i = 0; report->verdict.status == LIMITS_BROKEN && i < rows->len; i++)
        json_array_append_new(violations,
                              violation_of(report, &g_array_index(rows, struct judged_site, i)));
    return json_pack("{ss so sI sI so}", "status", statuses[report->verdict.status], "reasons",
                     texts_in(report->verdict.doubts), "count", integer(report->tally.judged.count),
                     "bytes", integer(report->tally.judged.bytes), "violations", violations);
}

static json_t *cpu_of(const struct report *report)
{
    json_t *methods = json_array(), *threads = json_array();

    for (guint i = 0; i < report->cpu.methods->len; i++) {
        const struct method_row *row = &g_array_index(report->cpu.methods, struct method_row, i);

        json_array_append_new(methods, json_pack("{ss sI sI}", "name", row->name, "self",
                                                 integer(row->self.count), "total",
                                                 integer(row->total.count)));
    }
    for (guint i = 0; i < report->threads->len; i++) {
        const struct thread_row *row = &g_array_index(report->threads, struct thread_row, i);

        json_array_append_new(threads, json_pack("{sI sI ss sI}", "pid", integer(row->pid), "tid",
                                                 integer(row->tid), "name", row->name, "samples",
                                                 integer(row->samples)));
    }
    return json_pack("{sI si so so}", "samples", integer(report->cpu.total.count), "hz",
                     report->recording->settings.cpu_hz, "methods", methods, "threads", threads);
}

static json_t *collections_of(const struct report *report)
{
    const GArray *rows = report->gc.collections;
    json_t *list = json_array();

    for (guint i = 0; i < rows->len; i++) {
        const struct collection_row *row = &g_array_index(rows, struct collection_row, i);

        json_array_append_new(list, json_pack("{sI sI sI sI}", "pid", integer(row->pid),
                                              "generation", integer(row->generation), "start_ns",
                                              integer(report_elapsed_ns(report, row->start_ns)),
                                              "pause_ns", integer(row->pause_ns)));
    }
    return list;
}

static void write_json(FILE *file, const struct report *report,
                       const struct output_options *options)
{
    const struct recording *recording = report->recording;
    json_t *root =
        json_pack("{sb sI sI}", "complete", recording->is_complete, "lost",
                  integer(recording->progress.lost), "duration_ns", integer(report->duration_ns));

    (void)options;
    if (recording->has_command_exit)
        json_object_set_new(root, "command_exit", json_integer(recording->command_exit));
    json_object_set_new(root, "warnings", texts_in(report->warnings));
    json_object_set_new(root, "processes", processes_of(report));
    if (report->has_alloc)
        json_object_set_new(root, "alloc", alloc_of(report));
    if (recording->settings.has_windows)
        json_object_set_new(root, "windows", windows_of(report));
    if (report->ignored->len)
        json_object_set_new(root, "ignored", ignored_of(report->ignored));
    if (report->verdict.status)
        json_object_set_new(root, "limits", limits_of(report));
    if (report->has_gc)
        json_object_set_new(root, "gc", collections_of(report));
    if (report->has_cpu)
        json_object_set_new(root, "cpu", cpu_of(report));
    json_dumpf(root, file, JSON_INDENT(2));
    fputc('\n', file);
    json_decref(root);
}

const struct format json_format = {"json", ".json", write_json};
