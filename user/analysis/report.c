#include "report.h"

#include "saturate.h"

#include <inttypes.h>
#include <math.h>

/* With this many, a share of 5% is within a tenth of itself 19 times in 20. */
#define ENOUGH_SAMPLES 7300
#define SMALL_SHARE 0.05
#define TWO_SIGMA 1.96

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
    if (!report->has_alloc)
        return "Lower the rate with -F.";
    if (report->recording->settings.has_windows)
        return "Windows and their allocations are missing.";
    return "Their bytes are counted, but stacks, collections and samples are missing.";
}

static void collect_warnings(struct report *report)
{
    const struct recording *recording = report->recording;

    for (guint i = 0; i < recording->warnings->len; i++)
        g_ptr_array_add(report->warnings, g_strdup(recording->warnings->pdata[i]));
    if (!recording->is_complete)
        g_ptr_array_add(report->warnings,
                        g_strdup("the log is still being written, or was cut short. This is what "
                                 "it holds so far."));
    if (recording->progress.lost)
        g_ptr_array_add(report->warnings,
                        g_strdup_printf("%" PRIu64
                                        " records were lost, as allocbpf fell behind. %s",
                                        recording->progress.lost, effect_of_loss(report)));
    warn_of_few_samples(report);
}

struct report *report_new(struct profile *profile)
{
    struct report *report = g_new0(struct report, 1);
    const struct event_settings *settings = &profile->recording.settings;
    g_autoptr(Ignore) ignore = ignore_new(profile->rules->ignored, profile->names);

    report->recording = &profile->recording;
    report->names = profile->names;
    report->duration_ns = report_elapsed_ns(report, profile->recording.end_ns);
    report->rules = profile->rules;
    report->ignored = g_array_new(false, false, sizeof(struct ignored_row));
    report->alloc = ignore_tabulate(ignore, profile->allocations, report->ignored);
    report->tally = tally_tabulate(profile->tally, ignore, profile->recording.end_ns);
    report->verdict = verdict_of(report->recording, report->rules, &report->tally);
    report->has_gc = !settings->lacks_alloc;
    report->is_sampled = report->has_gc && !settings->is_exact;
    report->has_alloc = report->has_gc || settings->has_usdt;
    report->has_cpu = settings->cpu_hz > 0;
    report->cpu = sites_tabulate(profile->cpu, profile->names);
    report->threads = threads_tabulate(profile->threads);
    report->gc = collections_tabulate(profile->collections);
    report->warnings = g_ptr_array_new_with_free_func(g_free);
    collect_warnings(report);
    return report;
}

void report_free(struct report *report)
{
    if (!report)
        return;
    g_ptr_array_unref(report->warnings);
    g_ptr_array_unref(report->verdict.doubts);
    tally_tables_clear(&report->tally);
    g_array_unref(report->ignored);
    collection_tables_clear(&report->gc);
    site_tables_clear(&report->alloc);
    site_tables_clear(&report->cpu);
    g_array_unref(report->threads);
    g_free(report);
}

uint64_t report_elapsed_ns(const struct report *report, uint64_t time_ns)
{
    return saturating_span(report->recording->start_ns, time_ns);
}

const char *report_process_name(const struct report *report, uint32_t pid)
{
    const struct recording *recording = report->recording;
    guint number =
        GPOINTER_TO_UINT(g_hash_table_lookup(recording->process_numbers, GUINT_TO_POINTER(pid)));

    return number ? g_array_index(recording->processes, struct process_row, number - 1).name
                  : NAME_UNKNOWN;
}
