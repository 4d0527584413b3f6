/* What grew and what shrank, for people. */
#include "text_sections.h"

enum measure {
    IN_BYTES,
    IN_COUNTS,
    IN_TIME,
};

static struct human spell(enum measure measure, uint64_t value)
{
    if (measure == IN_TIME)
        return human_time(value);
    return measure == IN_BYTES ? human_bytes((double)value) : human_count(value);
}

static struct human spell_change(enum measure measure, uint64_t old, uint64_t new)
{
    struct human human;

    g_snprintf(human.text, sizeof(human.text), "%c%s", new < old ? '-' : '+',
               spell(measure, MAX(old, new) - MIN(old, new)).text);
    return human;
}

static struct human spell_ratio(uint64_t old, uint64_t new)
{
    struct human human = {"new"};

    if (old && !new)
        return (struct human){"gone"};
    if (old && new / old >= 10)
        g_snprintf(human.text, sizeof(human.text), "x%.0f", (double)new / (double)old);
    else if (old || !new)
        g_snprintf(human.text, sizeof(human.text), "%+.1f%%", old ? percent_of(new, old) - 100 : 0);
    return human;
}

static void write_total(FILE *file, const char *label, enum measure measure, uint64_t old,
                        uint64_t new)
{
    fprintf(file, "%-12s %s to %s: %s (%s)\n", label, spell(measure, old).text,
            spell(measure, new).text, spell_change(measure, old, new).text,
            spell_ratio(old, new).text);
}

static void write_side(FILE *file, const char *label, const struct report *report)
{
    g_autofree char *title = report_title(report);

    fprintf(file, "%-12s %s of %s%s\n", label, human_time(report->duration_ns).text, title,
            report->is_sampled ? ", estimated from samples" : "");
}

/* What is to be listed. */
struct listing {
    const char *subjects;
    bool is_by_type;
    enum metric metric;
    unsigned top;
};

static int64_t change_in(const struct change_row *row, enum metric metric)
{
    return change_of(metric_value(metric, row->self[SIDE_OLD]),
                     metric_value(metric, row->self[SIDE_NEW]));
}

static int compare_changes(const void *left, const void *right, void *metric)
{
    int64_t a = ABS(change_in(left, *(enum metric *)metric));
    int64_t b = ABS(change_in(right, *(enum metric *)metric));

    return (a < b) - (a > b);
}

static void write_changes(FILE *file, const GArray *rows, struct listing listing, bool grew)
{
    enum measure measure = metrics[listing.metric].is_in_bytes ? IN_BYTES
                           : metrics[listing.metric].is_in_ns  ? IN_TIME
                                                               : IN_COUNTS;
    unsigned shown = 0;

    for (guint i = 0; i < rows->len && shown < listing.top; i++) {
        const struct change_row *row = &g_array_index(rows, struct change_row, i);
        uint64_t old = metric_value(listing.metric, row->self[SIDE_OLD]);
        uint64_t new = metric_value(listing.metric, row->self[SIDE_NEW]);

        if (grew ? new <= old : new >= old)
            continue;
        if (!shown++)
            fprintf(file, "\n%s that %s, in %s\n%12s %8s %12s %12s\n", listing.subjects,
                    grew ? "grew" : "shrank", metrics[listing.metric].unit, "change", "", "old",
                    "new");
        fprintf(file, "%12s %8s %12s %12s  %s\n", spell_change(measure, old, new).text,
                spell_ratio(old, new).text, spell(measure, old).text, spell(measure, new).text,
                row->name);
    }
}

static void write_listing(FILE *file, const struct site_tables *old, const struct site_tables *new,
                          struct listing listing)
{
    g_autoptr(GArray) rows = comparison_match(old, new, listing.is_by_type);

    g_array_sort_with_data(rows, compare_changes, &listing.metric);
    write_changes(file, rows, listing, true);
    write_changes(file, rows, listing, false);
}

void text_heap_changes(FILE *file, const struct site_tables *old, const struct site_tables *new,
                       unsigned top)
{
    write_listing(file, old, new, (struct listing){"Types on the heap", true, METRIC_BYTES, top});
}

void text_diff(FILE *file, const struct comparison *comparison,
               const struct output_options *options)
{
    const struct report *old = comparison->reports[SIDE_OLD], *new = comparison->reports[SIDE_NEW];
    enum metric metric = metric_in_both(comparison, options->metric);
    unsigned top = (unsigned)options->top;
    bool has_heaps = old->heap.has_whole && new->heap.has_whole;

    write_side(file, "Old", old);
    write_side(file, "New", new);
    text_filters(file, new);
    if (comparison->has_alloc) {
        write_total(file, "Allocated", IN_BYTES, old->alloc.total.bytes, new->alloc.total.bytes);
        write_total(file, "Objects", IN_COUNTS, old->alloc.total.count, new->alloc.total.count);
    }
    if (old->has_gc && new->has_gc) {
        write_total(file, "Collections", IN_COUNTS, old->gc.sums.count, new->gc.sums.count);
        write_total(file, "Pauses", IN_TIME, old->gc.sums.total_pause_ns,
                    new->gc.sums.total_pause_ns);
    }
    if (comparison->has_cpu)
        write_total(file, "CPU samples", IN_COUNTS, old->cpu.total.count, new->cpu.total.count);
    if (old->modes & MODE_LIFETIME && new->modes &MODE_LIFETIME)
        write_total(file, "Live", IN_BYTES, old->lifetimes.total.live.bytes,
                    new->lifetimes.total.live.bytes);
    if (old->modes & MODE_EXCEPTIONS && new->modes &MODE_EXCEPTIONS)
        write_total(file, "Exceptions", IN_COUNTS, old->throws.total.count,
                    new->throws.total.count);
    if (old->modes & MODE_CONTENTION && new->modes &MODE_CONTENTION)
        write_total(file, "Lock waits", IN_TIME, old->contention.sites.total.bytes,
                    new->contention.sites.total.bytes);
    if (old->modes & MODE_CALLS && new->modes &MODE_CALLS) {
        write_total(file, "Calls", IN_COUNTS, old->calls.sites.total.count,
                    new->calls.sites.total.count);
        write_total(file, "Elapsed", IN_TIME, old->calls.sites.total.bytes,
                    new->calls.sites.total.bytes);
    }
    if (has_heaps)
        write_total(file, "Heap", IN_BYTES, old->heap.last.total.bytes, new->heap.last.total.bytes);
    if (options->with_warnings)
        text_warnings(file, comparison->warnings);
    if (has_heaps) {
        text_heap_changes(file, &old->heap.last, &new->heap.last, top);
        text_paths_of_growth(file, &old->heap.last, new, top);
    }
    if (metric_has_types(metric))
        write_listing(file, metric_tables(old, metric), metric_tables(new, metric),
                      (struct listing){"Types", true, metric, top});
    if (metric != METRIC_CPU)
        write_listing(file, metric_tables(old, metric), metric_tables(new, metric),
                      (struct listing){"Methods", false, metric, top});
    if (comparison->has_cpu)
        write_listing(file, &old->cpu, &new->cpu,
                      (struct listing){"Methods", false, METRIC_CPU, top});
}
