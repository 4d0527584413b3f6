#include "runtime_time.h"

#include <allocbpf/work.h>

static const char *const all_work[] = {ALL_WORK};

#define WORK_COUNT G_N_ELEMENTS(all_work)

struct work_row {
    const char *name;
    uint64_t samples;
    struct bounds bounds;
};

// clang-format off
const struct table_type runtime_time_table = {
    "runtime", "cpu.runtime", "CPU in the runtime",
    {{"name", "Work", UNIT_METHOD, FIELD(work_row, name)},
     {"samples", "Samples", UNIT_COUNT, FIELD(work_row, samples)},
     BOUNDS("samples", UNIT_COUNT, work_row, bounds.count)},
    .metric = "cpu"};

static const struct listing by_work = {
    "CPU in the runtime", &runtime_time_table, {{"samples", "samples"}}, .heading = "work",
    .subject = "{name}"};
// clang-format on

/* A sample counts once, for its innermost work, so that the rows add up. */
static void charge(const struct name_table *names, const struct site_row *site,
                   struct work_row rows[static WORK_COUNT])
{
    const char *frames[MAX_STACK_DEPTH];
    size_t depth = name_table_frames(names, site->stack, frames);

    for (size_t i = 0; i < depth; i++) {
        for (size_t work = 0; frames[i][0] == '[' && work < WORK_COUNT; work++) {
            if (strcmp(frames[i], all_work[work]) != 0)
                continue;
            rows[work].name = frames[i];
            rows[work].samples += site->amount.count;
            return;
        }
    }
}

void runtime_time_tabulate(struct report *report, const struct sites *sites, uint64_t ticks)
{
    /* The report's own view may hide these frames. */
    const struct name_table *names = report->recording->names;
    g_autoptr(GArray) kept = sites_kept(sites, names, report->filter, NULL);
    struct work_row sums[WORK_COUNT] = {0};
    GArray *rows = ARENA_ROWS(report->arena, work_row);
    uint64_t samples = 0;

    FOR_EACH_ROW (struct site_row, site, kept) {
        charge(names, site, sums);
        samples += site->amount.count;
    }
    for (size_t work = 0; work < WORK_COUNT; work++) {
        sums[work].bounds = bounds_of_ticks(sums[work].samples, ticks);
        if (sums[work].samples)
            g_array_append_val(rows, sums[work]);
    }
    rows_sort(rows, KEY(work_row, samples, LARGEST_FIRST), KEY(work_row, name, ALPHABETICAL));
    report_add_table(report, &runtime_time_table, rows);
    report_add_listing(report, &by_work, rows, samples);
}
