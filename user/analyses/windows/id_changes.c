#include "id_changes.h"

#include "diff.h"
#include "upkeep.h"

/* As a baseline does, it leaves out what only falls to whichever window is first. */
static void pair(struct report *diff, const struct site_tables **sides)
{
    g_autoptr(GHashTable) upkeep = upkeep_find(diff->sides[SIDE_OLD], diff->sides[SIDE_NEW]);

    for (enum side side = 0; side < SIDE_COUNT; side++) {
        const struct tally *tally = &diff->sides[side]->tally;
        struct site_tables *tables = ARENA_NEW(diff->arena, site_tables);
        g_autoptr(GHashTable) indexes = g_hash_table_new(NULL, NULL);

        tables->types = ARENA_ROWS(diff->arena, type_row);
        FOR_EACH_ROW (const struct id_row, row, tally->ids)
            row_named(tables->types, indexes, row->id);
        FOR_EACH_ROW (const struct judged_entry, entry, tally->entries)
            if (entry->id && !g_hash_table_contains(upkeep, entry))
                amount_add(
                    &((struct type_row *)row_named(tables->types, indexes, entry->id))->amount,
                    entry->amount);
        sides[side] = tables;
    }
}

// clang-format off
static const struct diff_type diff_type = {
    .title = "Window ids", .types_path = "windows.ids", .types = compared_types, .table = "windows",
    .scaling = SCALING_BY_WINDOW, .part_of = "alloc", .part = "window",
    .listing = {"Window ids", "bytes", MEASURE_BYTES}, .pair = pair};
// clang-format on

void id_changes_offer(struct report *report)
{
    GArray *parts = ARENA_ROWS(report->arena, load_part);

    FOR_EACH_ROW (const struct id_row, row, report->tally.ids)
        g_array_append_vals(parts, &(struct load_part){row->id, row->windows, row->judged.bytes},
                            1);
    report->load.counts[BASIS_WINDOW] = report->tally.windows;
    report->load.parts[BASIS_WINDOW] = report->tally.has_all_ids ? parts : NULL;
    report_add_comparable(report, &diff_type, ARENA_NEW(report->arena, site_tables), false);
}
