#include "heap.h"

#include "analysis.h"
#include "causes.h"
#include "diff.h"
#include "retainers.h"

#include <allocbpf/units.h>

#define SNAPSHOTS_IN_SUMMARY 5
#define LEAST_PATH_PERCENT 5

// clang-format off
#define PATH(row) \
    {"path", "Path", UNIT_PATH, FIELD(row, path.steps)}, \
    {"fields", "", UNIT_TEXTS, FIELD(row, path.fields)}

#define TYPE_COLUMNS \
    {"name", "Type", UNIT_TEXT, FIELD(snapshot_type, name), .leads_to = "paths"}, \
    {"count", "Objects", UNIT_COUNT, FIELD(snapshot_type, amount.count)}, \
    {"bytes", "Bytes", UNIT_BYTES, FIELD(snapshot_type, amount.bytes)}, \
    {"retained_bytes", "Retained", UNIT_BYTES, FIELD(snapshot_type, retained_bytes), NO_TOTAL}, \
    {"path", "Commonest path", UNIT_PATH, FIELD(snapshot_type, commonest.path.steps)}, \
    {"path_count", "Objects on it", UNIT_COUNT, FIELD(snapshot_type, commonest.objects), NO_TOTAL}

#define RETAINER_COLUMNS \
    {"text", "Retainer", UNIT_TEXT, FIELD(retainer_row, text)}, \
    {"retained_bytes", "Retained", UNIT_BYTES, FIELD(retainer_row, retained_bytes)}, \
    {"type", "", UNIT_TEXT, FIELD(retainer_row, type)}, \
    {"count", "", UNIT_COUNT, FIELD(retainer_row, count)}, PATH(retainer_row), \
    {"shared", "", UNIT_FLAG, FIELD(retainer_row, is_shared)}, \
    {"held_type", "", UNIT_TEXT, FIELD(retainer_row, held_type)}, \
    {"held_count", "", UNIT_COUNT, FIELD(retainer_row, held_count)}, \
    {"pid", "PID", UNIT_PROCESS, FIELD(retainer_row, pid)}

static const struct table_type paths_table = {.columns =
    {PATH(type_path), {"count", "Objects", UNIT_COUNT, FIELD(type_path, objects)},
     {"percent", NULL, UNIT_PERCENT, FIELD(type_path, percent)},
     {"text", NULL, UNIT_TEXT, FIELD(type_path, text)}}};

static const struct table_type types_table = {.title = "Types", .columns =
    {TYPE_COLUMNS, {"fields", "", UNIT_TEXTS, FIELD(snapshot_type, commonest.path.fields)},
     {"pinned_count", "Pinned", UNIT_COUNT, FIELD(snapshot_type, pinned)},
     {"paths", "", UNIT_TABLE, FIELD(snapshot_type, paths), .table = &paths_table}},
    .weight = "bytes"};

static const struct table_type retainers_table = {
    "retainers", NULL, "Retainers", {RETAINER_COLUMNS}, .is_leading = true,
    .finding = {"{text} retains {retained_bytes}.", 16 * MIB},
    .weight = "retained_bytes"};

static const struct table_type causes_table = {
    "findings", NULL, "Likely causes",
    {{"text", "Finding", UNIT_TEXT, FIELD(cause_row, text)},
     {"bytes", "Bytes", UNIT_BYTES, FIELD(cause_row, bytes)},
     {"count", "Count", UNIT_COUNT, FIELD(cause_row, count)},
     {"cause", "", UNIT_WORD, FIELD(cause_row, cause)}, PATH(cause_row),
     {"pid", "PID", UNIT_PROCESS, FIELD(cause_row, pid)},
     {"cure", NULL, UNIT_TEXT, FIELD(cause_row, cure)}},
    .finding = {"A likely cause of the heap's size is {text}.", 4 * MIB, .by = "bytes"},
    .is_leading = true, .notes = {"cure"}};

/* A struct retainer_change begins with its struct retainer_row. */
static const struct table_type retainer_growth_table = {
    "retainer_growth", "retainer_growth", "Growth by retainer",
    {RETAINER_COLUMNS, {"old_bytes", "At first", UNIT_BYTES, FIELD(retainer_change, old_bytes)},
     {"delta_bytes", "Change", UNIT_BYTES, FIELD(retainer_change, delta_bytes),
      .is_change = true}},
    .weight = "delta_bytes"};

const struct table_type snapshots_table = {.path = "heap", .title = "Snapshots", .columns =
    {{"pid", "PID", UNIT_PROCESS, FIELD(snapshot_row, pid)},
     {"start_ns", "Start", UNIT_MOMENT, FIELD(snapshot_row, start_ns)},
     {"time", "Time", UNIT_DATE, FIELD(snapshot_row, wall_ns)},
     {"partial", "Partial", UNIT_FLAG, FIELD(snapshot_row, facts.is_partial)},
     {"count", "Objects", UNIT_COUNT, FIELD(snapshot_row, total.count)},
     {"bytes", "Bytes", UNIT_BYTES, FIELD(snapshot_row, total.bytes)},
     {"references", "References", UNIT_COUNT, FIELD(snapshot_row, references)},
     {"roots", "Roots", UNIT_COUNT, FIELD(snapshot_row, roots)},
     {"pause_ns", "Pause", UNIT_NS, FIELD(snapshot_row, facts.pause_ns)},
     {"dead_count", "Dead objects", UNIT_COUNT, FIELD(snapshot_row, facts.dead_count)},
     {"dead_bytes", "Dead bytes", UNIT_BYTES, FIELD(snapshot_row, facts.dead_bytes)},
     {"retainers", "Retainers", UNIT_TABLE, FIELD(snapshot_row, retainers),
      .table = &retainers_table},
     {"causes", "Causes", UNIT_TABLE, FIELD(snapshot_row, causes), .table = &causes_table},
     {"types", "Types", UNIT_TABLE, FIELD(snapshot_row, types), .table = &types_table}}};

static const struct listing by_retainer = {
    NULL, &retainers_table, {{"retained_bytes", "retained"}}, .heading = "root and fields",
    .subject = "{text}", .is_foremost = true};

static const struct listing by_cause = {
    "Likely causes", &causes_table, {{"bytes", "bytes"}, {"count", "count"}},
    .heading = "what and where", .subject = "{text}", .is_foremost = true};

static const struct listing by_growth = {
    "What grew, by retainer", &retainer_growth_table,
    {{"delta_bytes", "change"}, {"old_bytes", "old"}, {"retained_bytes", "new"}},
    .subject = "{text}", .base = "old_bytes", .is_ranked = true, .is_foremost = true};

static const struct listing paths = {
    NULL, &paths_table, {{"count", "objects"}, {"percent", "of type"}}, .heading = "path",
    .subject = "{text}"};

static const struct listing largest_types = {
    NULL, &types_table, {{"bytes", "bytes"}, {"count", "objects"}, {"retained_bytes", "retained"}},
    .heading = "type", .subject = "{name}"};

/* The types of all snapshots as one table, the newest first. */
static const struct table_type heap_table = {
    "heap", NULL, "Heap",
    {TYPE_COLUMNS, {"start_ns", "Snapshot", UNIT_MOMENT, FIELD(snapshot_type, start_ns)},
     {"pid", "PID", UNIT_PROCESS, FIELD(snapshot_type, pid)}},
    .is_in_diff = true};

static const struct table_type growth_table = {
    "growth", "growth", "Growth",
    {{"name", "Type", UNIT_TEXT, FIELD(change_row, name), .leads_to = "paths"},
     {"old_bytes", "First", UNIT_BYTES, FIELD(change_row, self[SIDE_OLD].bytes)},
     {"new_bytes", "Last", UNIT_BYTES, FIELD(change_row, self[SIDE_NEW].bytes)},
     {"delta_bytes", "Change", UNIT_BYTES, FIELD(change_row, self[SIDE_DELTA].bytes),
      .is_change = true},
     {"old_count", "Objects at first", UNIT_COUNT, FIELD(change_row, self[SIDE_OLD].count)},
     {"new_count", "Objects at last", UNIT_COUNT, FIELD(change_row, self[SIDE_NEW].count)},
     {"delta_count", "Change in objects", UNIT_COUNT, FIELD(change_row, self[SIDE_DELTA].count),
      .is_change = true}},
    .finding = {"{name} grew by {delta_bytes} from the first snapshot to the last.", MIB},
    .weight = "delta_bytes", .is_in_order = true};
// clang-format on

static void list_paths(struct report *report, const GArray *types)
{
    GArray *rows = ARENA_ROWS(report->arena, type_path);

    FOR_EACH_ROW (const struct snapshot_type, type, types) {
        for (guint i = 0; i < type->paths->len; i++) {
            const struct type_path *path = row_at(type->paths, i);

            if (!i || path->percent >= LEAST_PATH_PERCENT)
                g_array_append_vals(rows, path, 1);
        }
    }
    report_add_listing(report, &paths, rows, 0)->title =
        "What keeps the largest types alive: the commonest paths to each";
}

/* A process's first or last whole snapshot, or NULL. */
static const struct snapshot_row *end_of(const GArray *snapshots, uint32_t pid, bool is_last)
{
    for (guint n = 0; n < snapshots->len; n++) {
        const struct snapshot_row *row = row_at(snapshots, is_last ? snapshots->len - 1 - n : n);

        if (row->pid == pid && !row->facts.is_partial)
            return row;
    }
    return NULL;
}

static void list_retainer_growth(struct report *report, GArray *changes)
{
    rows_sort(changes, KEY(retainer_change, delta_bytes, LARGEST_FIRST));
    report_add_table(report, &retainer_growth_table, changes);
    report_add_listing(report, &by_growth, changes, 0);
}

/* The last whole snapshot of a process with that name, or of the only process. */
static const struct snapshot_row *counterpart_in(const struct report *old, const char *name)
{
    const GArray *snapshots = report_rows(old, &snapshots_table);
    const struct snapshot_row *found = NULL;

    FOR_EACH_ROW (const struct snapshot_row, row, snapshots)
        if (!row->facts.is_partial &&
            (old->processes->len == 1 ||
             !strcmp(recording_process(old->recording, row->pid)->name, name)))
            found = row;
    return found;
}

static void explain_diff(struct report *diff)
{
    const GArray *snapshots = report_rows(diff->sides[SIDE_NEW], &snapshots_table);
    GArray *growth = ARENA_ROWS(diff->arena, retainer_change);

    FOR_EACH_ROW (const struct process_row, process, diff->sides[SIDE_NEW]->processes) {
        const struct snapshot_row *last = end_of(snapshots, process->key, true);
        const struct snapshot_row *old = counterpart_in(diff->sides[SIDE_OLD], process->name);

        if (last && old)
            retainers_add_growth(growth, last->retainers, diff->sides[SIDE_OLD], old->summary);
    }
    list_retainer_growth(diff, growth);
}

// clang-format off
static const struct diff_type diff = {
    .title = "Heap", .scaling = SCALING_NONE, .path = "heap", .types_path = "heap.types",
    .sums = {{"bytes", MEASURE_BYTES, .label = "Heap"}, {"count", MEASURE_COUNT}},
    .types = compared_types, .table = "heap",
    .listing = {"Types on the heap", "bytes", MEASURE_BYTES}, .explain = explain_diff};

static const struct metric metrics[] = {
    {.name = "retained", .title = "Retained memory", .unit = "bytes", .value = MEASURE_BYTES,
     .table = "heap", .diff = &diff, .verb = "Retained",
     .pprof = {"inuse_objects", "space", "inuse_space", MEASURE_BYTES, true}, .is_last_resort = true,
     .is_of_objects = true},
    {0}};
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

        if (row->facts.is_partial || !g_hash_table_add(seen, GUINT_TO_POINTER(row->pid)))
            continue;
        amount_add(&sums->total, row->total);
        FOR_EACH_ROW (const struct snapshot_type, type, row->types) {
            struct type_row *sum = row_named(sums->types, indexes, type->name);

            amount_add(&sum->amount, type->amount);
        }
    }
    return g_hash_table_size(seen);
}

/* Of each process's last whole snapshot. */
static struct site_tables *tabulate_last(struct report *report, const GArray *snapshots)
{
    GArray *sites = ROWS_OF(site_row);

    FOR_EACH_ROW (const struct process_row, process, report->processes) {
        const struct snapshot_row *last = end_of(snapshots, process->key, true);

        if (last)
            retainers_add_stacks(sites, report, last->summary, last->pid);
    }
    return site_tables_new(report->arena, sites, report->names);
}

static void add_growth(struct report *report, const GArray *snapshots, guint whole)
{
    struct site_tables first = {0}, *last = tabulate_last(report, snapshots);
    GArray *growth = ARENA_ROWS(report->arena, retainer_change);

    last->total = (struct amount){0};

    bool has_growth = add_up_ends(report, snapshots, true, last) < whole;

    add_up_ends(report, snapshots, false, &first);

    const GArray *changes = changes_by_name(report, has_growth ? &first : NULL,
                                            has_growth ? last : NULL, true, &EXACT_BYTES);

    if (whole || !report->processes->len) /* before a recording, it says what that will have */
        report_add_stacks(report, metrics, last);
    else
        report_add_comparable(report, &diff, last, true);
    FOR_EACH_ROW (const struct process_row, process, report->processes) {
        const struct snapshot_row *old = end_of(snapshots, process->key, false);
        const struct snapshot_row *new = end_of(snapshots, process->key, true);

        if (old != new)
            retainers_add_growth(growth, new->retainers, report, old->summary);
    }
    list_retainer_growth(report, growth);
    report_add_table(report, &growth_table, changes);
    changes_list(report, changes, diff.listing.subjects, diff.listing.unit, diff.listing.value);
}

static void summarize(struct report *report, const GArray *snapshots)
{
    guint count = snapshots->len, first = count - MIN(count, SNAPSHOTS_IN_SUMMARY);

    report_add_line(report, "Snapshots", "%u%s", count, first ? ", of which the last are:" : "");
    for (guint i = first; i < count; i++) {
        const struct snapshot_row *row = row_at(snapshots, i);

        report_add_line(report, "", "%s: %s in %s", human_date(row->wall_ns).text,
                        human_bytes((double)row->total.bytes).text,
                        human_counted(row->total.count, "object").text);
        if (row->facts.dead_bytes)
            report_extend_line(report, ", and %s of garbage",
                               human_bytes((double)row->facts.dead_bytes).text);
        if (row->facts.pause_ns)
            report_extend_line(report, "; paused for %s", human_time(row->facts.pause_ns).text);
        report_extend_line(report, "%s", row->facts.is_partial ? "; PARTIAL" : "");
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
            (other->facts.is_partial == row->facts.is_partial ? i > index : row->facts.is_partial))
            return false;
    }
    return true;
}

static void list_snapshot(struct report *report, const struct snapshot_row *row)
{
    const char *subject = report_text(
        report, "heap of %s at %s%s", recording_process(report->recording, row->pid)->label,
        human_date(row->wall_ns).text, row->facts.is_partial ? " (partial)" : "");
    uint64_t bytes = summary_holding(row->summary, 0)->bytes;

    /* With a filter, the question is about some types. */
    if (bytes == row->total.bytes) {
        report_add_listing(report, &by_retainer, row->retainers, bytes)->title =
            report_text(report, "What holds the %s", subject);
        report_add_listing(report, &by_cause, row->causes, 0);
    }
    report_add_listing(report, &largest_types, row->types, row->total.bytes)->title =
        report_text(report, "The %s", subject);
    list_paths(report, row->types);
}

static void tabulate(void *state, struct report *report)
{
    const GArray *snapshots = snapshots_tabulate(state, report);
    GArray *types = ARENA_ROWS(report->arena, snapshot_type);
    GArray *retainers = ARENA_ROWS(report->arena, retainer_row);
    GArray *causes = ARENA_ROWS(report->arena, cause_row);
    guint partial = 0, too_big = 0;

    for (guint i = 0; i < snapshots->len; i++) {
        const struct snapshot_row *row = row_at(snapshots, i),
                                  *newer = row_at(snapshots, snapshots->len - 1 - i);

        partial += row->facts.is_partial;
        too_big += row->is_too_big;
        g_array_append_vals(types, newer->types->data, newer->types->len);
        if (!row->types->len || !is_latest(snapshots, i))
            continue;
        list_snapshot(report, row);
        g_array_append_vals(retainers, row->retainers->data, row->retainers->len);
        g_array_append_vals(causes, row->causes->data, row->causes->len);
    }
    summarize(report, snapshots);
    report_add_table(report, &heap_table, types);
    report_add_table(report, &retainers_table, retainers);
    report_add_table(report, &causes_table, causes);
    report_add_table(report, &snapshots_table, snapshots);
    add_growth(report, snapshots, snapshots->len - partial);
    if (partial)
        report_warn(report,
                    "%u of the snapshots could not be finished. A partial one lacks objects, so it "
                    "is left out of growth and diffs.",
                    partial);
    if (too_big)
        report_warn(report, "there is too little memory here to find what retains the objects. The "
                            "log has it all: run allocbpf report on it where there is more.");
}

const struct analysis heap_analysis = {
    .modes = MODE_SNAPSHOT,
    .subject = "snapshots",
    .view = "Heap",
    .kinds = KIND(EVENT_SNAPSHOT_BEGIN) | KIND(EVENT_SNAPSHOT_OBJECT) | KIND(EVENT_SNAPSHOT_ROOT) |
             KIND(EVENT_SNAPSHOT_FIELD) | KIND(EVENT_SNAPSHOT_NOTE) | KIND(EVENT_SNAPSHOT_END),
    .size = sizeof(struct snapshots),
    .init = snapshots_init,
    .consume = snapshots_consume,
    .tabulate = tabulate,
    .tables = {&heap_table, &retainers_table, &causes_table, &growth_table, &retainer_growth_table},
    .metrics = metrics,
};
