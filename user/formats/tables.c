#include "tables.h"

static json_t *processes_of(const struct report *report)
{
    const GArray *rows = report->processes;
    json_t *list = json_array();

    for (guint i = 0; i < rows->len; i++) {
        const struct process_row *row = &g_array_index(rows, struct process_row, i);
        struct amount alloc = site_tables_of_process(&report->alloc, row->key);
        json_t *process = json_pack("{sI ss ss}", "pid", integer(row->pid), "name", row->name,
                                    "runtime", row->runtime);

        if (report->has_alloc)
            json_object_update_new(process,
                                   json_pack("{sI sI}", "alloc_bytes", integer(alloc.bytes),
                                             "alloc_count", integer(alloc.count)));
        if (report->has_cpu)
            json_object_set_new(
                process, "cpu_samples",
                json_integer(integer(site_tables_of_process(&report->cpu, row->key).count)));
        json_array_append_new(list, process);
    }
    return list;
}

static json_t *types_of(const struct report *report)
{
    const GArray *rows = report->alloc.types;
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

static json_t *methods_of(const struct report *report)
{
    const GArray *rows = report->alloc.methods;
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
    return list;
}

static json_t *ignored_of(const struct report *report)
{
    const GArray *rows = report->ignored;
    json_t *list = json_array();

    for (guint i = 0; i < rows->len; i++) {
        const struct ignored_row *row = &g_array_index(rows, struct ignored_row, i);

        json_array_append_new(list, json_pack("{ss sI sI}", "pattern", row->pattern, "count",
                                              integer(row->amount.count), "bytes",
                                              integer(row->amount.bytes)));
    }
    return list;
}

json_t *json_texts(const char *const *texts, size_t count)
{
    json_t *list = json_array();

    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, json_string(texts[i]));
    return list;
}

json_t *json_stack(const struct report *report, uint32_t stack)
{
    const char *frames[MAX_STACK_DEPTH];

    return json_texts(frames, name_table_frames(report->names, stack, frames));
}

json_t *json_sites(const struct report *report, const GArray *sites, const char *type_key,
                   const char *bytes_key)
{
    json_t *list = json_array();

    for (guint i = 0; i < sites->len; i++) {
        const struct site_row *row = &g_array_index(sites, struct site_row, i);
        json_t *site = json_pack(
            "{ss so sI sI}", type_key, row->type, "stack", json_stack(report, row->stack), "count",
            integer(row->amount.count), "pid", integer(report_pid(report, row->pid)));

        if (bytes_key)
            json_object_set_new(site, bytes_key, json_integer(integer(row->amount.bytes)));
        json_array_append_new(list, site);
    }
    return list;
}

GArray *table_sites_of(const GArray *rows)
{
    GArray *sites = g_array_new(false, false, sizeof(struct row_site));
    size_t size = g_array_get_element_size((GArray *)rows);

    for (guint i = 0; i < rows->len; i++)
        g_array_append_vals(sites,
                            &(struct row_site){i, *(struct site_row *)(rows->data + i * size)}, 1);
    return sites;
}

static GArray *sites_of_violations(const struct report *report)
{
    return table_sites_of(report->tally.judged_sites);
}

static json_t *violation_of(const struct report *report, const struct judged_site *row)
{
    return json_pack("{ss so sI sI so sI}", "type", row->site.type, "stack",
                     json_stack(report, row->site.stack), "count", integer(row->site.amount.count),
                     "bytes", integer(row->site.amount.bytes), "window_ids",
                     json_texts(row->window_ids, row->id_count), "pid",
                     integer(report_pid(report, row->site.pid)));
}

static json_t *violations_of(const struct report *report)
{
    const GArray *rows = report->tally.judged_sites;
    json_t *list = json_array();

    for (guint i = 0; report->verdict.status == LIMITS_BROKEN && i < rows->len; i++)
        json_array_append_new(list,
                              violation_of(report, &g_array_index(rows, struct judged_site, i)));
    return list;
}

static json_t *cpu_methods_of(const struct report *report)
{
    json_t *list = json_array();

    for (guint i = 0; i < report->cpu.methods->len; i++) {
        const struct method_row *row = &g_array_index(report->cpu.methods, struct method_row, i);

        json_array_append_new(list, json_pack("{ss sI sI}", "name", row->name, "self",
                                              integer(row->self.count), "total",
                                              integer(row->total.count)));
    }
    return list;
}

static json_t *threads_of(const struct report *report)
{
    json_t *list = json_array();

    for (guint i = 0; i < report->threads->len; i++) {
        const struct thread_row *row = &g_array_index(report->threads, struct thread_row, i);

        json_array_append_new(list, json_pack("{sI sI ss sI}", "pid",
                                              integer(report_pid(report, row->pid)), "tid",
                                              integer(row->tid), "name", row->name, "samples",
                                              integer(row->samples)));
    }
    return list;
}

static bool has_alloc(const struct report *report)
{
    return report->has_alloc;
}

static bool has_cpu(const struct report *report)
{
    return report->has_cpu;
}

static bool has_windows(const struct report *report)
{
    return report->recording->settings.modes & MODE_WINDOW;
}

static bool has_ignored(const struct report *report)
{
    return report->ignored->len;
}

static bool has_limits(const struct report *report)
{
    return report->verdict.status != LIMITS_NONE;
}

static bool has_processes(const struct report *report)
{
    return report->processes != NULL;
}

// clang-format off
const struct table types_table = {
    "types", "Types", "allocations", "record with --alloc", has_alloc, types_of,
    {{"name", "Type", UNIT_TYPE},
     {"count", "Objects", UNIT_COUNT},
     {"bytes", "Bytes", UNIT_BYTES},
     {"samples", "Samples", UNIT_COUNT}}};

const struct table methods_table = {
    "methods", "Methods", "allocations", "record with --alloc", has_alloc, methods_of,
    {{"name", "Method", UNIT_METHOD},
     {"self_bytes", "Own bytes", UNIT_BYTES},
     {"total_bytes", "With callees", UNIT_BYTES},
     {"self_count", "Own objects", UNIT_COUNT},
     {"total_count", "With callees", UNIT_COUNT}}};

const struct table windows_table = {
    "windows", "Windows", "windows", "record with --window", has_windows, windows_of,
    {{"id", "Id", UNIT_TEXT},
     {"count", "Objects", UNIT_COUNT},
     {"bytes", "Bytes", UNIT_BYTES}}};

const struct table ignored_table = {
    "ignored", "Ignored", "patterns", "add --ignore", has_ignored, ignored_of,
    {{"pattern", "Pattern", UNIT_TEXT},
     {"count", "Objects", UNIT_COUNT},
     {"bytes", "Bytes", UNIT_BYTES}}};

const struct table violations_table = {
    "violations", "Violations", "limit", "add --fail-on-alloc", has_limits, violations_of,
    {{"type", "Type", UNIT_TYPE},
     {"stack", "Stack", UNIT_TEXT},
     {"count", "Objects", UNIT_COUNT},
     {"bytes", "Bytes", UNIT_BYTES},
     {"window_ids", "Windows", UNIT_TEXT, has_windows},
     {"pid", "PID", UNIT_ID}},
    METRIC_BYTES, sites_of_violations};

const struct table cpu_table = {
    "cpu", "CPU by method", "CPU samples", "record with --stat", has_cpu, cpu_methods_of,
    {{"name", "Method", UNIT_METHOD},
     {"self", "Own samples", UNIT_COUNT},
     {"total", "With callees", UNIT_COUNT}},
    METRIC_CPU};

const struct table threads_table = {
    "threads", "CPU by thread", "CPU samples", "record with --stat", has_cpu, threads_of,
    {{"pid", "PID", UNIT_ID},
     {"tid", "Thread", UNIT_ID},
     {"name", "Name", UNIT_TEXT},
     {"samples", "Samples", UNIT_COUNT}}};

const struct table processes_table = {
    "processes", "Processes", "processes", "record one", has_processes, processes_of,
    {{"pid", "PID", UNIT_ID},
     {"name", "Name", UNIT_TEXT},
     {"runtime", "Runtime", UNIT_TEXT},
     {"alloc_bytes", "Bytes", UNIT_BYTES, has_alloc},
     {"alloc_count", "Objects", UNIT_COUNT, has_alloc},
     {"cpu_samples", "CPU samples", UNIT_COUNT, has_cpu}}};
// clang-format on

const struct table *const tables[] = {
    &violations_table, &types_table,   &methods_table,   &windows_table,
    &ignored_table,    &growth_table,  &heap_table,      &lifetime_table,
    &alive_table,      &ages_table,    &freed_table,     &history_table,
    &cpu_table,        &threads_table, &calls_table,     &callers_table,
    &resources_table,  &waiters_table, &waits_table,     &lives_table,
    &cores_table,      &blocked_table, &wakers_table,    &gc_table,
    &causes_table,     &pauses_table,  &large_table,     &exceptions_table,
    &throws_table,     &jit_table,     &processes_table, NULL,
};

const struct table *table_for(const struct report *report, const struct table *asked,
                              enum metric metric)
{
    const struct table *const by_metric[METRIC_DEFAULT] = {
        &types_table, &types_table, &cpu_table,      &resources_table, &calls_table,
        &calls_table, &calls_table, &lifetime_table, &exceptions_table};

    if (asked == &methods_table && (metric == METRIC_WAIT || !metric_has_types(metric)))
        return metric == METRIC_WAIT ? &waits_table : by_metric[metric];
    if (asked || report_has_metric(report, metric))
        return asked ? asked : by_metric[metric];
    if (report->modes & MODE_TIMELINE)
        return &lives_table;
    if (report->has_gc)
        return report->modes & MODE_SNAPSHOT ? &heap_table : &gc_table;
    return report->modes & MODE_JIT ? &jit_table : &types_table;
}
