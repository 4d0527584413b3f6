/* The report for scripts. Keys are a promise: see docs/reports.md. */
#include "format.h"
#include "human.h"
#include "tables.h"

/* Each is a list under its own name. */
static const struct table *const plain_tables[] = {
    &gc_table,         &pauses_table, &causes_table, &large_table,   &lifetime_table,
    &alive_table,      &ages_table,   &freed_table,  &history_table, &jit_table,
    &exceptions_table, &throws_table, &growth_table, &calls_table,   &callers_table,
};

static json_t *texts_in(const GPtrArray *texts)
{
    return json_texts((const char *const *)texts->pdata, texts->len);
}

static json_t *alloc_of(const struct report *report)
{
    const struct amount *total = &report->alloc.total;

    return json_pack("{sb sI sI sI sI so so}", "exact", !report->is_sampled, "count",
                     integer(total->count), "bytes", integer(total->bytes), "samples",
                     integer(total->samples), "slots", integer(report->recording->progress.slots),
                     "types", types_table.rows(report), "methods", methods_table.rows(report));
}

static json_t *limits_of(const struct report *report)
{
    static const char *const statuses[] = {
        [LIMITS_PASSED] = "passed", [LIMITS_BROKEN] = "broken", [LIMITS_UNCHECKED] = "unchecked"};

    return json_pack("{ss so sI sI so}", "status", statuses[report->verdict.status], "reasons",
                     texts_in(report->verdict.doubts), "count", integer(report->tally.judged.count),
                     "bytes", integer(report->tally.judged.bytes), "violations",
                     violations_table.rows(report));
}

static json_t *cpu_of(const struct report *report)
{
    return json_pack("{sI si so so}", "samples", integer(report->cpu.total.count), "hz",
                     report->recording->settings.cpu_hz, "methods", cpu_table.rows(report),
                     "threads", threads_table.rows(report));
}

static json_t *pause_summary_of(const struct report *report)
{
    const struct collection_tables *gc = &report->gc;

    return json_pack("{sI sI sf sI sI sI sI}", "count", integer(gc->sums.pauses), "total_ns",
                     integer(gc->sums.total_pause_ns), "percent",
                     percent_of(gc->sums.total_pause_ns, report->duration_ns), "p50_ns",
                     integer(gc->p50_ns), "p90_ns", integer(gc->p90_ns), "p99_ns",
                     integer(gc->p99_ns), "max_ns", integer(gc->sums.longest_pause_ns));
}

static json_t *outline_of(const struct report *report)
{
    const struct recording *recording = report->recording;
    json_t *root =
        json_pack("{sb sI sI}", "complete", recording->is_complete, "lost",
                  integer(recording->progress.lost), "duration_ns", integer(report->duration_ns));

    if (recording->has_command_exit)
        json_object_set_new(root, "command_exit", json_integer(recording->command_exit));
    json_object_set_new(root, "warnings", texts_in(report->warnings));
    json_object_set_new(root, "processes", processes_table.rows(report));
    return root;
}

/* Frees `root`. */
static void write_root(FILE *file, json_t *root)
{
    json_dumpf(root, file, JSON_INDENT(2) | JSON_REAL_PRECISION(6));
    fputc('\n', file);
    json_decref(root);
}

static void write_json(FILE *file, const struct report *report,
                       const struct output_options *options)
{
    json_t *root = outline_of(report);

    (void)options;
    if (report->has_alloc)
        json_object_set_new(root, "alloc", alloc_of(report));
    if (windows_table.is_in(report))
        json_object_set_new(root, "windows",
                            json_pack("{sI so}", "count", integer(report->tally.windows),
                                      "allocating", windows_table.rows(report)));
    if (ignored_table.is_in(report))
        json_object_set_new(root, "ignored", ignored_table.rows(report));
    if (report->verdict.status)
        json_object_set_new(root, "limits", limits_of(report));
    if (report->has_gc)
        json_object_set_new(root, "pause_summary", pause_summary_of(report));
    for (size_t i = 0; i < G_N_ELEMENTS(plain_tables); i++) {
        if (plain_tables[i]->is_in(report))
            json_object_set_new(root, plain_tables[i]->name, plain_tables[i]->rows(report));
    }
    if (report->modes & MODE_CONTENTION)
        json_object_set_new(
            root, "contention",
            json_pack("{sI sI so so so}", "count", integer(report->contention.sites.total.count),
                      "wait_ns", integer(report->contention.sites.total.bytes), "resources",
                      resources_table.rows(report), "threads", waiters_table.rows(report),
                      "methods", waits_table.rows(report)));
    if (report->modes & MODE_TIMELINE)
        json_object_set_new(root, "timeline",
                            json_pack("{so so so so}", "threads", lives_table.rows(report), "cores",
                                      cores_table.rows(report), "blocked",
                                      blocked_table.rows(report), "wakers",
                                      wakers_table.rows(report)));
    if (report->modes & MODE_SNAPSHOT)
        json_object_set_new(root, "heap", json_snapshots(report));
    if (report->has_cpu)
        json_object_set_new(root, "cpu", cpu_of(report));
    write_root(file, root);
}

static json_t *changes_of(const struct site_tables *old, const struct site_tables *new)
{
    json_t *changes = json_object();

    json_set_change(changes, "bytes", old->total.bytes, new->total.bytes);
    json_set_change(changes, "count", old->total.count, new->total.count);
    json_object_set_new(changes, "types", table_changes(&types_table, old, new));
    if (old->methods)
        json_object_set_new(changes, "methods", table_changes(&methods_table, old, new));
    return changes;
}

static void write_diff(FILE *file, const struct comparison *comparison,
                       const struct output_options *options)
{
    const struct report *old = comparison->reports[SIDE_OLD], *new = comparison->reports[SIDE_NEW];
    json_t *root = json_pack("{so so so}", "old", outline_of(old), "new", outline_of(new),
                             "warnings", texts_in(comparison->warnings));

    (void)options;
    if (comparison->has_alloc) {
        json_t *alloc = json_pack("{sb}", "exact", !old->is_sampled && !new->is_sampled);

        json_object_update_new(alloc, changes_of(&old->alloc, &new->alloc));
        json_object_set_new(root, "alloc", alloc);
    }
    if (old->modes & MODE_LIFETIME && new->modes &MODE_LIFETIME)
        json_object_set_new(root, "live", changes_of(&old->lifetimes.live, &new->lifetimes.live));
    if (old->heap.has_whole && new->heap.has_whole)
        json_object_set_new(root, "heap", changes_of(&old->heap.last, &new->heap.last));
    if (old->modes & MODE_EXCEPTIONS && new->modes &MODE_EXCEPTIONS)
        json_object_set_new(root, "throws", changes_of(&old->throws, &new->throws));
    if (old->modes & MODE_CALLS && new->modes &MODE_CALLS)
        json_object_set_new(root, "calls",
                            table_changes(&calls_table, &old->calls.sites, &new->calls.sites));
    if (old->has_gc && new->has_gc) {
        json_t *gc = json_object();

        json_set_change(gc, "count", old->gc.sums.count, new->gc.sums.count);
        json_set_change(gc, "pause_ns", old->gc.sums.total_pause_ns, new->gc.sums.total_pause_ns);
        json_object_set_new(root, "gc", gc);
    }
    if (comparison->has_cpu) {
        json_t *cpu = json_object();

        json_set_change(cpu, "samples", old->cpu.total.count, new->cpu.total.count);
        json_object_set_new(cpu, "methods", table_changes(&cpu_table, &old->cpu, &new->cpu));
        json_object_set_new(root, "cpu", cpu);
    }
    write_root(file, root);
}

const struct format json_format = {
    "json", {".json"}, "everything, for scripts", write_json, write_diff};
