#include "causes.h"

#include "retainers.h"

#include <allocbpf/units.h>

#define NOTABLE_PARTS 100 /* of the heap */
#define LEAST_NOTABLE_BYTES (256 * KIB)

// clang-format off
static const struct {
    const char *word, *title;
    uint64_t notable_count; /* whatever their bytes; 0 if only those matter */
    const char *cure;
} kinds[CAUSE_COUNT] = {
    [CAUSE_SUBSCRIBERS] = {"subscribers", "event with many subscribers", 1000,
        "subscribers: each stays alive until its handler is removed with -=."},
    [CAUSE_DUPLICATE] = {"duplicate_strings", "duplicate strings", 0,
        "duplicate strings: share one copy of each text. --show-strings lists the commonest."},
    [CAUSE_SPARSE] = {"empty_collections", "mostly empty collections", 0,
        "mostly empty: the bytes are unused room. Ask for less capacity, or call TrimExcess."},
    [CAUSE_UNFINISHED] = {"unfinished_async", "unfinished async methods", 1000,
        "unfinished: if they pile up, what they await never completes. Cancel it or time it out."},
    [CAUSE_FINALIZER] = {"finalizer_queue", "waiting for the finalizer", 1000,
        "finalizer: if the queue grows, one is blocked or too slow. Dispose of these objects."},
    [CAUSE_UNLOADING] = {"unloading_assemblies", "assemblies that cannot unload", 1,
        "cannot unload: they stay until the reference on that path is cleared."},
    [CAUSE_PINNED] = {"pinned", "pinned objects", 1000,
        "pinned: the bytes are gaps that the GC cannot close. Free the pins, or use GC.AllocateArray(pinned: true)."},
};
// clang-format on

static bool is_notable(const struct heap_summary *summary, const struct finding *finding)
{
    uint64_t least = kinds[finding->cause].notable_count;

    return (finding->text && finding->bytes >= KIB) || (least && finding->count >= least) ||
           finding->bytes >=
               MAX(summary_holding(summary, 0)->bytes / NOTABLE_PARTS, LEAST_NOTABLE_BYTES);
}

static const char *place_of(struct report *report, const struct heap_summary *summary,
                            const struct finding *finding)
{
    if (finding->step == NO_STEP)
        return "on other paths";
    return finding->cause == CAUSE_SUBSCRIBERS ? retainer_text(report, summary, finding->step)
                                               : path_text(report, summary, finding->step);
}

GArray *causes_of(struct report *report, const struct heap_summary *summary, uint32_t pid)
{
    GArray *rows = ARENA_ROWS(report->arena, cause_row);

    FOR_EACH_ROW (const struct finding, finding, summary->findings) {
        if (!is_notable(summary, finding))
            continue;

        const char *title =
            finding->text
                ? report_text(report, "copies of \"%s\"",
                              *finding->text
                                  ? name_table_intern(report->recording->names, finding->text)
                                  : "")
                : kinds[finding->cause].title;
        struct cause_row row = {
            finding->text ? "duplicate_text" : kinds[finding->cause].word,
            finding->count,
            finding->bytes,
            path_spell(report, summary, finding->step),
            report_text(report, "%s: %s", title, place_of(report, summary, finding)),
            kinds[finding->cause].cure,
            pid};

        g_array_append_val(rows, row);
    }
    rows_sort(rows, KEY(cause_row, bytes, LARGEST_FIRST));
    return rows;
}
