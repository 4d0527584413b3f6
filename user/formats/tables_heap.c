/* The tables of --heap-shot. */
#include "human.h"
#include "tables.h"

static json_t *type_of(const struct snapshot_type *type)
{
    return json_pack("{ss sI sI sI so sI}", "name", type->name, "count",
                     integer(type->amount.count), "bytes", integer(type->amount.bytes),
                     "retained_bytes", integer(type->retained_bytes), "path",
                     json_texts((const char *const *)type->path->pdata, type->path->len),
                     "path_count", integer(type->path_objects));
}

static json_t *outline_of(const struct report *report, const struct snapshot_row *row)
{
    return json_pack("{sI sI}", "pid", integer(report_pid(report, row->pid)), "start_ns",
                     integer(report_elapsed_ns(report, row->start_ns)));
}

json_t *json_snapshots(const struct report *report)
{
    json_t *list = json_array();

    for (guint i = 0; i < report->heap.snapshots->len; i++) {
        const struct snapshot_row *row =
            &g_array_index(report->heap.snapshots, struct snapshot_row, i);
        json_t *snapshot = outline_of(report, row), *types = json_array();

        for (guint t = 0; t < row->types->len; t++)
            json_array_append_new(types,
                                  type_of(&g_array_index(row->types, struct snapshot_type, t)));
        json_object_update_new(
            snapshot,
            json_pack("{ss sb sI sI sI sI so}", "time", human_date(row->wall_ns).text, "partial",
                      row->is_partial, "count", integer(row->total.count), "bytes",
                      integer(row->total.bytes), "references", integer(row->references), "roots",
                      integer(row->roots), "types", types));
        json_array_append_new(list, snapshot);
    }
    return list;
}

/* The newest first. */
static json_t *types_of(const struct report *report)
{
    json_t *list = json_array();

    for (guint i = report->heap.snapshots->len; i--;) {
        const struct snapshot_row *row =
            &g_array_index(report->heap.snapshots, struct snapshot_row, i);

        for (guint t = 0; t < row->types->len; t++) {
            json_t *type = type_of(&g_array_index(row->types, struct snapshot_type, t));

            json_object_update_new(type, outline_of(report, row));
            json_array_append_new(list, type);
        }
    }
    return list;
}

static json_t *growth_of(const struct report *report)
{
    return report->heap.has_growth
               ? table_changes(&types_table, &report->heap.first, &report->heap.last)
               : json_array();
}

static bool has_snapshots(const struct report *report)
{
    return report->modes & MODE_SNAPSHOT;
}

// clang-format off
const struct table heap_table = {
    "heap", "Heap", "snapshots", "record with --heap-shot", has_snapshots, types_of,
    {{"name", "Type", UNIT_TEXT},
     {"count", "Objects", UNIT_COUNT},
     {"bytes", "Bytes", UNIT_BYTES},
     {"retained_bytes", "Retained", UNIT_BYTES},
     {"path", "Commonest path", UNIT_STACK},
     {"path_count", "Objects on it", UNIT_COUNT},
     {"start_ns", "Snapshot", UNIT_MOMENT},
     {"pid", "PID", UNIT_ID}}};

const struct table growth_table = {
    "growth", "Growth", "snapshots", "record with --heap-shot", has_snapshots, growth_of,
    {{"name", "Type", UNIT_TEXT},
     {"old_bytes", "First", UNIT_BYTES},
     {"new_bytes", "Last", UNIT_BYTES},
     {"delta_bytes", "Change", UNIT_BYTES},
     {"old_count", "Objects at first", UNIT_COUNT},
     {"new_count", "At last", UNIT_COUNT},
     {"delta_count", "Change", UNIT_COUNT}}};
// clang-format on
