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

    return json_pack("{sb sI sI sI sI so so}", "exact", !report->has_gc, "count",
                     integer(alloc->total.count), "bytes", integer(alloc->total.bytes), "samples",
                     integer(alloc->total.samples), "slots",
                     integer(report->recording->progress.slots), "types", types_of(alloc->types),
                     "methods", methods_of(alloc->methods));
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

static json_t *warnings_of(const struct report *report)
{
    json_t *list = json_array();

    for (guint i = 0; i < report->warnings->len; i++)
        json_array_append_new(list, json_string(report->warnings->pdata[i]));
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
    json_object_set_new(root, "warnings", warnings_of(report));
    json_object_set_new(root, "processes", processes_of(report));
    if (report->has_alloc)
        json_object_set_new(root, "alloc", alloc_of(report));
    if (report->has_gc)
        json_object_set_new(root, "gc", collections_of(report));
    if (report->has_cpu)
        json_object_set_new(root, "cpu", cpu_of(report));
    json_dumpf(root, file, JSON_INDENT(2));
    fputc('\n', file);
    json_decref(root);
}

const struct format json_format = {"json", ".json", write_json};
