/* The tables of collections. */
#include "human.h"
#include "tables.h"

static json_t *details_of(const struct report *report, const struct collection_row *row)
{
    json_t *parts = json_array();

    for (uint32_t i = 0; i < row->parts.count; i++)
        json_array_append_new(parts, json_integer(integer(row->parts.ns[i])));
    return json_pack("{ss ss so sI ss so}", "time", human_date(row->wall_ns).text, "kind",
                     row->is_background ? "background" : "blocking", "pauses_ns", parts,
                     "heap_bytes", integer(row->heap_bytes), "reason", row->reason, "stack",
                     json_stack(report, row->stack));
}

static json_t *collection_of(const struct report *report, const struct collection_row *row)
{
    json_t *object = json_pack("{sI sI sI sI}", "pid", integer(report_pid(report, row->pid)),
                               "generation", integer(row->generation), "start_ns",
                               integer(report_elapsed_ns(report, row->start_ns)), "pause_ns",
                               integer(row->pause_ns));

    if (report->modes & MODE_GC)
        json_object_update_new(object, details_of(report, row));
    return object;
}

static json_t *collections_of(const struct report *report)
{
    const GArray *rows = report->gc.collections;
    json_t *list = json_array();

    for (guint i = 0; i < rows->len; i++)
        json_array_append_new(
            list, collection_of(report, &g_array_index(rows, struct collection_row, i)));
    return list;
}

static json_t *pauses_of(const struct report *report)
{
    json_t *list = json_array();

    for (guint i = 0; i < report->gc.pauses->len; i++) {
        const struct pause_row *row = &g_array_index(report->gc.pauses, struct pause_row, i);

        json_array_append_new(
            list, json_pack("{sI sI ss sI}", "pid", integer(report_pid(report, row->pid)),
                            "start_ns", integer(report_elapsed_ns(report, row->start_ns)), "time",
                            human_date(row->wall_ns).text, "pause_ns", integer(row->length_ns)));
    }
    return list;
}

static json_t *causes_of(const struct report *report)
{
    return json_sites(report, report->gc.causes, "reason", "pause_ns");
}

static json_t *large_of(const struct report *report)
{
    return json_sites(report, report->large.sites, "type", "bytes");
}

static bool has_gc(const struct report *report)
{
    return report->has_gc;
}

static bool has_details(const struct report *report)
{
    return report->modes & MODE_GC;
}

// clang-format off
const struct table gc_table = {
    "gc", "Collections", "collections", "record with --gc", has_gc, collections_of,
    {{"pid", "PID", UNIT_ID},
     {"generation", "Generation", UNIT_ID},
     {"start_ns", "Start", UNIT_MOMENT},
     {"pause_ns", "Pause", UNIT_NS},
     {"time", "Time", UNIT_WORD, has_details},
     {"kind", "Kind", UNIT_WORD, has_details},
     {"pauses_ns", "Each pause", UNIT_NS, has_details},
     {"heap_bytes", "Heap after", UNIT_BYTES, has_details},
     {"reason", "Reason", UNIT_WORD, has_details},
     {"stack", "Set off by", UNIT_STACK, has_details}}};

const struct table pauses_table = {
    "pauses", "Pauses", "details of collections", "record with --gc", has_details, pauses_of,
    {{"pid", "PID", UNIT_ID},
     {"start_ns", "Start", UNIT_MOMENT},
     {"time", "Time", UNIT_WORD},
     {"pause_ns", "Pause", UNIT_NS}}};

const struct table causes_table = {
    "causes", "Causes", "details of collections", "record with --gc", has_details, causes_of,
    {{"reason", "Reason", UNIT_WORD},
     {"stack", "Set off by", UNIT_STACK},
     {"count", "Collections", UNIT_COUNT},
     {"pause_ns", "Pauses", UNIT_NS},
     {"pid", "PID", UNIT_ID}}};

const struct table large_table = {
    "large", "Large objects", "details of collections", "record with --gc", has_details, large_of,
    {{"type", "Type", UNIT_TEXT},
     {"stack", "Stack", UNIT_STACK},
     {"count", "Objects", UNIT_COUNT},
     {"bytes", "Bytes", UNIT_BYTES},
     {"pid", "PID", UNIT_ID}}};
// clang-format on
