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
    .metric = "cpu", .weight = "samples"};

static const struct listing by_work = {
    "CPU in the runtime", &runtime_time_table, {{"samples", "samples"}}, .heading = "work",
    .subject = "{name}"};
// clang-format on

/* A sample counts once, for its innermost work, so that the rows add up. WORK_COUNT for none. */
static size_t work_of(const struct name_table *names, uint32_t stack)
{
    const char *frames[MAX_STACK_DEPTH];
    size_t depth = name_table_frames(names, stack, frames);

    for (size_t i = 0; i < depth; i++) {
        for (size_t work = 0; frames[i][0] == '[' && work < WORK_COUNT; work++) {
            if (!strcmp(frames[i], all_work[work]))
                return work;
        }
    }
    return WORK_COUNT;
}

void runtime_time_tabulate(struct report *report, const struct sites *sites, uint64_t ticks)
{
    /* The report's own view may hide these frames. */
    const struct name_table *names = report->recording->names;
    g_autoptr(GArray) kept = sites_kept(sites, names, report->filter, NULL);
    struct work_row sums[WORK_COUNT + 1] = {0};
    GArray *rows = ARENA_ROWS(report->arena, work_row);
    uint64_t samples = 0;

    FOR_EACH_ROW (struct site_row, site, kept) {
        sums[work_of(names, site->stack)].samples += site->amount.count;
        samples += site->amount.count;
    }
    for (size_t work = 0; work < WORK_COUNT; work++) {
        sums[work].name = all_work[work];
        sums[work].bounds = bounds_of_ticks(sums[work].samples, ticks);
        if (sums[work].samples)
            g_array_append_val(rows, sums[work]);
    }
    rows_sort(rows, KEY(work_row, samples, LARGEST_FIRST), KEY(work_row, name, ALPHABETICAL));
    report_add_table(report, &runtime_time_table, rows);
    report_add_listing(report, &by_work, rows, samples);
}

void runtime_time_place(struct breakdown *breakdown, struct site_key key)
{
    static const struct placing placing = {"runtime", {{"samples", FACT_COUNT}}};
    size_t work = work_of(breakdown->report->recording->names, key.stack);

    if (work < WORK_COUNT)
        breakdown_place_name(breakdown, &placing, all_work[work]);
}
