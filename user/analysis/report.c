#include "report.h"

#include "saturate.h"

#include <allocbpf/units.h>
#include <inttypes.h>
#include <math.h>

/* With this many, a share of 5% is within a tenth of itself 19 times in 20. */
#define ENOUGH_SAMPLES 7300
#define SMALL_SHARE 0.05
#define TWO_SIGMA 1.96
#define SHORT_RANGE_NS (10 * NS_PER_S)

static void warn_of_few_samples(struct report *report)
{
    const struct site_tables *alloc = &report->alloc;
    uint64_t samples = alloc->total.samples;

    if (!report->is_sampled || samples >= ENOUGH_SAMPLES ||
        (double)alloc->estimated.bytes <= SMALL_SHARE * (double)alloc->total.bytes)
        return;

    double error = TWO_SIGMA * sqrt((1 - SMALL_SHARE) / SMALL_SHARE / (double)MAX(samples, 1));

    g_ptr_array_add(report->warnings,
                    g_strdup_printf("with only %" PRIu64 " samples, a method that shows 5%% may "
                                    "really have up to %.1f%%. Record for longer%s.",
                                    samples, MIN(100 * SMALL_SHARE * (1 + error), 100),
                                    report->recording->progress.armed_ns <
                                            report->recording->progress.watched_ns / 2
                                        ? ", or raise --overhead"
                                        : ""));
}

static const char *effect_of_loss(const struct report *report)
{
    if (report->modes & MODE_CALLS)
        return "Calls are missing, and the times around them are wrong. Match fewer methods, or "
               "raise --ring-size.";
    if (report->modes & MODE_TIMELINE || report->modes & MODE_CONTENTION)
        return "Waits are missing, and a thread keeps its state until its next record.";
    if (!report->has_alloc)
        return report->has_cpu ? "Lower the rate with -F." : "Give it more CPU.";
    if (report->recording->settings.modes & MODE_WINDOW)
        return "Windows and their allocations are missing.";
    return "Their bytes are counted, but stacks, collections and samples are missing.";
}

static void warn_of_filters(struct report *report, struct filter_check filters)
{
    const struct rules *rules = report->rules;

    filter_check_warn(filters, report->warnings);
    if (rules->from_ns && !report->duration_ns)
        g_ptr_array_add(report->warnings, g_strdup("the recording ends before --from."));
    else if ((rules->from_ns || rules->to_ns) && report->is_sampled &&
             report->duration_ns < SHORT_RANGE_NS)
        g_ptr_array_add(report->warnings,
                        g_strdup("sampled allocations are settled about once a second, so either "
                                 "end of this range can be off by that much."));
}

static void warn_of_partial_snapshots(struct report *report)
{
    guint count = 0;

    for (guint i = 0; i < report->heap.snapshots->len; i++)
        count += g_array_index(report->heap.snapshots, struct snapshot_row, i).is_partial;
    if (count)
        g_ptr_array_add(report->warnings,
                        g_strdup_printf("%u of the snapshots could not be finished. A partial one "
                                        "lacks objects, so it is left out of growth and diffs.",
                                        count));
}

static void collect_warnings(struct report *report, struct filter_check filters)
{
    const struct recording *recording = report->recording;

    for (guint i = 0; i < recording->warnings->len; i++)
        g_ptr_array_add(report->warnings, g_strdup(recording->warnings->pdata[i]));
    warn_of_filters(report, filters);
    if (!recording->is_complete && !recording->is_damaged)
        g_ptr_array_add(report->warnings,
                        g_strdup("the log is still being written, or was cut short. This is what "
                                 "it holds so far."));
    if (recording->progress.lost && recording->settings.is_from_mono)
        g_ptr_array_add(report->warnings,
                        g_strdup_printf("the log says that %" PRIu64 " events were lost.",
                                        recording->progress.lost));
    else if (recording->progress.lost)
        g_ptr_array_add(report->warnings,
                        g_strdup_printf("%" PRIu64
                                        " records were lost, as allocbpf fell behind. %s",
                                        recording->progress.lost, effect_of_loss(report)));
    warn_of_few_samples(report);
    warn_of_partial_snapshots(report);
    if (report->modes & MODE_LIFETIME && !report->gc.sums.count &&
        !report->lifetimes.total.live.count)
        g_ptr_array_add(report->warnings,
                        g_strdup("no collection ran, and only one can tell what is alive. Record "
                                 "for longer."));
}

static GArray *kept_processes(const struct report *report)
{
    const GArray *all = report->recording->processes;
    GArray *kept = g_array_new(false, false, sizeof(struct process_row));

    for (guint i = 0; i < all->len; i++) {
        const struct process_row *row = &g_array_index(all, struct process_row, i);

        if (sieve_keeps_process(report->sieve, row->key))
            g_array_append_vals(kept, row, 1);
    }
    return kept;
}

static void tabulate(struct report *report, struct profile *profile)
{
    struct site_filter filter = {sieve_sift, report->sieve};

    report->processes = kept_processes(report);
    report->alloc = sites_tabulate(profile->allocations, report->names, filter);
    report->ignored = sieve_ignored(report->sieve);
    report->cpu = sites_tabulate(profile->cpu, report->names, filter);
    report->threads = threads_tabulate(profile->threads, filter);
    report->tally = tally_tabulate(profile->tally, report->names, report->sieve);
    report->gc =
        collections_tabulate(profile->collections, report->recording, report->names, report->sieve);
    report->large = sites_tabulate(profile->large, report->names, sieve_filter(report->sieve));
    report->throws = sites_tabulate(profile->throws, report->names, sieve_filter(report->sieve));
    report->jit = sites_tabulate(profile->jit, report->names, sieve_filter(report->sieve));
    report->lifetimes =
        lifetimes_tabulate(profile->lifetimes, report->names, report->sieve, &report->gc);
    report->heap = snapshots_tabulate(profile->snapshots, report->names, report->sieve);
    report->contention =
        contention_tabulate(profile->contention, report->names, profile->threads, report->sieve);
    report->timeline =
        timeline_tabulate(profile->timeline, report->names, profile->threads, report->sieve);
    report->calls = calls_tabulate(profile->calls, report->names, report->sieve);
    report->lanes = profile->lanes;
    if (profile->activity)
        report->activity =
            activity_tabulate(profile->activity, report->names, report->alloc.types, report->sieve);
}

struct report *report_new(struct profile *profile, enum spelling spelling)
{
    struct report *report = g_new0(struct report, 1);
    const struct recording *recording = &profile->recording;
    const struct event_settings *settings = &recording->settings;

    name_table_spelled(profile->names, SPELLING_SOURCE); /* patterns match it in either report */
    report->recording = recording;
    report->rules = recording->rules;
    report->names = name_table_spelled(profile->names, spelling);
    report->sieve = sieve_new(recording, profile->threads);
    report->all_threads = profile->threads;
    report->start_ns = recording_kept_from_ns(recording);
    report->duration_ns = saturating_span(report->start_ns, recording_kept_to_ns(recording));
    report->has_gc = modes_have(settings->modes, TRAIT_GC);
    report->modes = settings->modes;
    report->is_sampled = modes_sample_allocations(settings->modes);
    report->has_alloc = settings->modes & MODE_ALLOC || settings->modes & MODE_USDT;
    report->has_cpu = settings->cpu_hz > 0;
    tabulate(report, profile);

    struct filter_check filters = {recording, report->sieve, profile->loaded};

    report->verdict = verdict_of(filters, &report->tally);
    report->warnings = g_ptr_array_new_with_free_func(g_free);
    collect_warnings(report, filters);
    return report;
}

void report_free(struct report *report)
{
    if (!report)
        return;
    g_ptr_array_unref(report->warnings);
    g_ptr_array_unref(report->verdict.doubts);
    tally_tables_clear(&report->tally);
    g_array_unref(report->processes);
    g_free(report->activity);
    sieve_free(report->sieve);
    collection_tables_clear(&report->gc);
    site_tables_clear(&report->alloc);
    site_tables_clear(&report->cpu);
    site_tables_clear(&report->large);
    site_tables_clear(&report->throws);
    site_tables_clear(&report->jit);
    call_tables_clear(&report->calls);
    snapshot_tables_clear(&report->heap);
    contention_tables_clear(&report->contention);
    timeline_tables_clear(&report->timeline);
    lifetime_tables_clear(&report->lifetimes);
    g_array_unref(report->threads);
    g_free(report);
}

uint64_t report_elapsed_ns(const struct report *report, uint64_t time_ns)
{
    return saturating_span(report->recording->start_ns, time_ns);
}

const char *report_process_name(const struct report *report, uint32_t pid)
{
    return recording_process(report->recording, pid)->name;
}

uint32_t report_pid(const struct report *report, uint32_t pid)
{
    return recording_pid(report->recording, pid);
}

char *report_title(const struct report *report)
{
    if (report->processes->len == 1)
        return g_strdup(g_array_index(report->processes, struct process_row, 0).label);
    return g_strdup_printf("%u processes", report->processes->len);
}
