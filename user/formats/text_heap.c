#include "text_sections.h"

#define SNAPSHOTS_IN_SUMMARY 5

static const struct snapshot_row *snapshot_at(const struct report *report, guint index)
{
    return &g_array_index(report->heap.snapshots, struct snapshot_row, index);
}

/* Whether no later one of its process is as good. */
static bool is_latest(const struct report *report, guint index)
{
    const struct snapshot_row *row = snapshot_at(report, index);

    for (guint i = 0; i < report->heap.snapshots->len; i++) {
        const struct snapshot_row *other = snapshot_at(report, i);

        if (other->pid == row->pid &&
            (other->is_partial == row->is_partial ? i > index : row->is_partial))
            return false;
    }
    return true;
}

void text_heap_summary(FILE *file, const struct report *report)
{
    guint count = report->heap.snapshots->len, first = count - MIN(count, SNAPSHOTS_IN_SUMMARY);

    fprintf(file, "%-12s %u%s\n", "Snapshots", count, first ? ", of which the last are:" : "");
    for (guint i = first; i < count; i++) {
        const struct snapshot_row *row = snapshot_at(report, i);

        fprintf(file, "%-12s %s: %s in %s object%s, %s references%s", "",
                human_date(row->wall_ns).text, human_bytes((double)row->total.bytes).text,
                human_count(row->total.count).text, plural(row->total.count),
                human_count(row->references).text, row->is_partial ? "; PARTIAL" : "");
        if (report->recording->processes->len > 1)
            fprintf(file, " (PID %u)", report_pid(report, row->pid));
        fputc('\n', file);
    }
}

static void write_path(FILE *file, const struct snapshot_type *type)
{
    fprintf(file, "%10s %6.1f%%  %s\n", human_count(type->path_objects).text,
            percent_of(type->path_objects, type->amount.count), (const char *)type->path->pdata[0]);
    for (guint i = 1; i < type->path->len; i++)
        fprintf(file, "%20s-> %s\n", "", (const char *)type->path->pdata[i]);
}

static void write_path_heading(FILE *file, const char *subject)
{
    fprintf(file, "\nWhat keeps %s alive: the commonest path to each\n%10s %7s  path\n", subject,
            "objects", "of type");
}

static void write_snapshot(FILE *file, const struct report *report, const struct snapshot_row *row,
                           unsigned top)
{
    fprintf(file, "\nThe heap of %s at %s%s\n%10s %7s %13s %10s  type\n",
            recording_process(report->recording, row->pid)->label, human_date(row->wall_ns).text,
            row->is_partial ? " (partial)" : "", "bytes", "share", "objects", "retained");
    for (guint i = 0; i < MIN(row->types->len, top); i++) {
        const struct snapshot_type *type = &g_array_index(row->types, struct snapshot_type, i);

        fprintf(file, "%10s %6.1f%% %13s %10s  %s\n", human_bytes((double)type->amount.bytes).text,
                percent_of(type->amount.bytes, row->total.bytes),
                human_count(type->amount.count).text,
                human_bytes((double)type->retained_bytes).text, type->name);
    }
    write_path_heading(file, "the largest types");
    for (guint i = 0; i < MIN(row->types->len, text_stack_rows(top)); i++)
        write_path(file, &g_array_index(row->types, struct snapshot_type, i));
}

/* In the latest snapshot that has it, or NULL. */
static const struct snapshot_type *type_named(const struct report *report, const char *name)
{
    for (guint i = report->heap.snapshots->len; i--;) {
        const struct snapshot_row *row = snapshot_at(report, i);

        for (guint t = 0; !row->is_partial && t < row->types->len; t++) {
            if (!strcmp(g_array_index(row->types, struct snapshot_type, t).name, name))
                return &g_array_index(row->types, struct snapshot_type, t);
        }
    }
    return NULL;
}

void text_paths_of_growth(FILE *file, const struct site_tables *old, const struct report *new,
                          unsigned top)
{
    g_autoptr(GArray) rows = comparison_match(old, &new->heap.last, true);

    for (guint i = 0, shown = 0; i < rows->len && shown < text_stack_rows(top); i++) {
        const struct change_row *row = &g_array_index(rows, struct change_row, i);
        const struct snapshot_type *type = row->self[SIDE_NEW].bytes > row->self[SIDE_OLD].bytes
                                               ? type_named(new, row->name)
                                               : NULL;

        if (type && !shown++)
            write_path_heading(file, "the types that grew");
        if (type)
            write_path(file, type);
    }
}

void text_heap_tables(FILE *file, const struct report *report, unsigned top)
{
    for (guint i = 0; i < report->heap.snapshots->len; i++) {
        if (snapshot_at(report, i)->types->len && is_latest(report, i))
            write_snapshot(file, report, snapshot_at(report, i), top);
    }
    if (!report->heap.has_growth)
        return;
    text_heap_changes(file, &report->heap.first, &report->heap.last, top);
    text_paths_of_growth(file, &report->heap.first, report, top);
}
