#include "heap.h"

#include "analysis.h"
#include "diff.h"

#define SNAPSHOTS_IN_SUMMARY 5

// clang-format off
static const struct table_type types_table = {.columns =
    {{"name", "Type", UNIT_TEXT, FIELD(snapshot_type, name)},
     {"count", "Objects", UNIT_COUNT, FIELD(snapshot_type, amount.count)},
     {"bytes", "Bytes", UNIT_BYTES, FIELD(snapshot_type, amount.bytes)},
     {"retained_bytes", "Retained", UNIT_BYTES, FIELD(snapshot_type, retained_bytes)},
     {"path", "Commonest path", UNIT_PATH, FIELD(snapshot_type, path)},
     {"path_count", "Objects on it", UNIT_COUNT, FIELD(snapshot_type, path_objects)},
     {"path_percent", NULL, UNIT_PERCENT, FIELD(snapshot_type, path_percent)}}};

const struct table_type snapshots_table = {.path = "heap", .columns =
    {{"pid", "PID", UNIT_PROCESS, FIELD(snapshot_row, pid)},
     {"start_ns", "Start", UNIT_MOMENT, FIELD(snapshot_row, start_ns)},
     {"time", "Time", UNIT_DATE, FIELD(snapshot_row, wall_ns)},
     {"partial", "Partial", UNIT_FLAG, FIELD(snapshot_row, is_partial)},
     {"count", "Objects", UNIT_COUNT, FIELD(snapshot_row, total.count)},
     {"bytes", "Bytes", UNIT_BYTES, FIELD(snapshot_row, total.bytes)},
     {"references", "References", UNIT_COUNT, FIELD(snapshot_row, references)},
     {"roots", "Roots", UNIT_COUNT, FIELD(snapshot_row, roots)},
     {"types", "Types", UNIT_TABLE, FIELD(snapshot_row, types), .table = &types_table}}};

static const struct listing paths = {
    NULL, &types_table, {{"path_count", "objects"}, {"path_percent", "of type"}}, .heading = "path",
    .lines = "path"};

static const struct listing largest_types = {
    NULL, &types_table, {{"bytes", "bytes"}, {"count", "objects"}, {"retained_bytes", "retained"}},
    .heading = "type", .subject = "{name}"};

/* The types of all snapshots as one table, the newest first. */
static const struct table_type heap_table = {
    "heap", NULL, "Heap",
    {{"name", "Type", UNIT_TEXT, FIELD(snapshot_type, name)},
     {"count", "Objects", UNIT_COUNT, FIELD(snapshot_type, amount.count)},
     {"bytes", "Bytes", UNIT_BYTES, FIELD(snapshot_type, amount.bytes)},
     {"retained_bytes", "Retained", UNIT_BYTES, FIELD(snapshot_type, retained_bytes)},
     {"path", "Commonest path", UNIT_PATH, FIELD(snapshot_type, path)},
     {"path_count", "Objects on it", UNIT_COUNT, FIELD(snapshot_type, path_objects)},
     {"start_ns", "Snapshot", UNIT_MOMENT, FIELD(snapshot_type, start_ns)},
     {"pid", "PID", UNIT_PROCESS, FIELD(snapshot_type, pid)}},
    .is_in_diff = true};

static const struct table_type growth_table = {
    "growth", "growth", "Growth",
    {{"name", "Type", UNIT_TEXT, FIELD(change_row, name)},
     {"old_bytes", "First", UNIT_BYTES, FIELD(change_row, self[SIDE_OLD].bytes)},
     {"new_bytes", "Last", UNIT_BYTES, FIELD(change_row, self[SIDE_NEW].bytes)},
     {"delta_bytes", "Change", UNIT_BYTES, FIELD(change_row, self[SIDE_DELTA].bytes),
      .is_change = true},
     {"old_count", "Objects at first", UNIT_COUNT, FIELD(change_row, self[SIDE_OLD].count)},
     {"new_count", "At last", UNIT_COUNT, FIELD(change_row, self[SIDE_NEW].count)},
     {"delta_count", "Change", UNIT_COUNT, FIELD(change_row, self[SIDE_DELTA].count),
      .is_change = true}}};
// clang-format on

static void list_paths(struct report *report, const char *subject, const GArray *types)
{
    report_add_listing(report, &paths, types, 0)->title =
        report_text(report, "What keeps %s alive: the commonest path to each", subject);
}

/* Each type that grew, as the latest whole snapshot that has it saw it. */
static void list_paths_of_growth(struct report *report, const GArray *snapshots,
                                 const GArray *changes)
{
    g_autoptr(GHashTable) latest = g_hash_table_new(g_str_hash, g_str_equal);
    GArray *types = ARENA_ROWS(report->arena, snapshot_type);

    FOR_EACH_ROW (const struct snapshot_row, row, snapshots) {
        for (guint t = 0; !row->is_partial && t < row->types->len; t++) {
            struct snapshot_type *type = row_at(row->types, t);

            g_hash_table_insert(latest, (char *)type->name, type);
        }
    }
    FOR_EACH_ROW (const struct change_row, row, changes)
        if (row->self[SIDE_NEW].bytes > row->self[SIDE_OLD].bytes)
            g_array_append_vals(types, g_hash_table_lookup(latest, row->name), 1);
    list_paths(report, "the types that grew", types);
}

static void explain_diff(struct report *diff, const GArray *changes)
{
    list_paths_of_growth(diff, report_rows(diff->sides[SIDE_NEW], &snapshots_table), changes);
}

// clang-format off
static const struct diff_type diff = {
    .path = "heap", .types_path = "heap.types",
    .sums = {{"bytes", MEASURE_BYTES, .label = "Heap"}, {"count", MEASURE_COUNT}},
    .types = compared_types, .table = "heap",
    .listing = {"Types on the heap", "bytes", MEASURE_BYTES}, .explain = explain_diff};
// clang-format on

/* Adds up the types of each process's first or last whole snapshot. Returns how many those are. */
static guint add_up_ends(struct report *report, const GArray *snapshots, bool are_last,
                         struct site_tables *sums)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL),
                          indexes = g_hash_table_new(NULL, NULL);

    sums->types = ARENA_ROWS(report->arena, type_row);
    for (guint n = 0; n < snapshots->len; n++) {
        const struct snapshot_row *row = row_at(snapshots, are_last ? snapshots->len - 1 - n : n);

        if (row->is_partial || !g_hash_table_add(seen, GUINT_TO_POINTER(row->pid)))
            continue;
        amount_add(&sums->total, row->total);
        FOR_EACH_ROW (const struct snapshot_type, type, row->types) {
            struct type_row *sum = row_named(sums->types, indexes, type->name);

            amount_add(&sum->amount, type->amount);
        }
    }
    return g_hash_table_size(seen);
}

static void add_growth(struct report *report, const GArray *snapshots, guint whole)
{
    struct site_tables first = {0}, *last = ARENA_NEW(report->arena, site_tables);
    bool has_growth = add_up_ends(report, snapshots, true, last) < whole;

    add_up_ends(report, snapshots, false, &first);

    const GArray *changes =
        diff_match(report, has_growth ? &first : NULL, has_growth ? last : NULL, true);

    report_add_comparable(report, &diff, last, !whole);
    report_add_table(report, &growth_table, changes);
    diff_list(report, changes, diff.listing.subjects, diff.listing.unit, diff.listing.value);
    list_paths_of_growth(report, snapshots, changes);
}

static void summarize(struct report *report, const GArray *snapshots)
{
    guint count = snapshots->len, first = count - MIN(count, SNAPSHOTS_IN_SUMMARY);

    report_add_line(report, "Snapshots", "%u%s", count, first ? ", of which the last are:" : "");
    for (guint i = first; i < count; i++) {
        const struct snapshot_row *row = row_at(snapshots, i);

        report_add_line(report, "", "%s: %s in %s, %s references%s", human_date(row->wall_ns).text,
                        human_bytes((double)row->total.bytes).text,
                        human_counted(row->total.count, "object").text,
                        human_count(row->references).text, row->is_partial ? "; PARTIAL" : "");
        if (report_process_label(report, row->pid))
            report_extend_line(report, " (PID %u)", recording_pid(report->recording, row->pid));
    }
}

/* Whether no later one of its process is as good. */
static bool is_latest(const GArray *snapshots, guint index)
{
    const struct snapshot_row *row = row_at(snapshots, index);

    for (guint i = 0; i < snapshots->len; i++) {
        const struct snapshot_row *other = row_at(snapshots, i);

        if (other->pid == row->pid &&
            (other->is_partial == row->is_partial ? i > index : row->is_partial))
            return false;
    }
    return true;
}

static void list_snapshot(struct report *report, const struct snapshot_row *row)
{
    const char *title = report_text(
        report, "The heap of %s at %s%s", recording_process(report->recording, row->pid)->label,
        human_date(row->wall_ns).text, row->is_partial ? " (partial)" : "");

    report_add_listing(report, &largest_types, row->types, row->total.bytes)->title = title;
    list_paths(report, "the largest types", row->types);
}

static void tabulate(void *state, struct report *report)
{
    const GArray *snapshots = snapshots_tabulate(state, report);
    GArray *types = ARENA_ROWS(report->arena, snapshot_type);
    guint partial = 0;

    for (guint i = 0; i < snapshots->len; i++) {
        const struct snapshot_row *row = row_at(snapshots, i),
                                  *newer = row_at(snapshots, snapshots->len - 1 - i);

        partial += row->is_partial;
        g_array_append_vals(types, newer->types->data, newer->types->len);
        if (row->types->len && is_latest(snapshots, i))
            list_snapshot(report, row);
    }
    summarize(report, snapshots);
    report_add_table(report, &heap_table, types);
    report_add_table(report, &snapshots_table, snapshots);
    add_growth(report, snapshots, snapshots->len - partial);
    if (partial)
        report_warn(report,
                    "%u of the snapshots could not be finished. A partial one lacks objects, so it "
                    "is left out of growth and diffs.",
                    partial);
}

const struct analysis heap_analysis = {
    .modes = MODE_SNAPSHOT,
    .subject = "snapshots",
    .kinds = KIND(EVENT_SNAPSHOT_BEGIN) | KIND(EVENT_SNAPSHOT_OBJECT) | KIND(EVENT_SNAPSHOT_ROOT) |
             KIND(EVENT_SNAPSHOT_END),
    .size = sizeof(struct snapshots),
    .init = snapshots_init,
    .consume = snapshots_consume,
    .tabulate = tabulate,
    .tables = {&heap_table, &growth_table},
};
