#include "metric.h"

const struct metric_info metrics[METRIC_DEFAULT] = {
    [METRIC_BYTES] = {"bytes", "Allocated bytes", "bytes", "allocations", "--alloc", true},
    [METRIC_OBJECTS] = {"objects", "Allocated objects", "objects", "allocations", "--alloc"},
    [METRIC_CPU] = {"cpu", "CPU samples", "samples", "CPU samples", "--stat"},
    [METRIC_WAIT] = {"wait", "Time waited for locks", "ns", "waits for locks", "--contention",
                     .is_in_ns = true},
    [METRIC_CALLS] = {"calls", "Calls", "calls", "calls", "--calls"},
    [METRIC_ELAPSED] = {"elapsed", "Elapsed time", "ns", "calls", "--calls", .is_in_ns = true},
    [METRIC_APPLICATION] = {"application", "Application time", "ns", "calls", "--calls",
                            .is_in_ns = true},
    [METRIC_LIVE] = {"live", "Live bytes", "bytes", "lifetimes", "--lifetime", true},
    [METRIC_THROWS] = {"throws", "Exceptions", "throws", "exceptions", "--exceptions"},
};

enum metric metric_in(const struct report *report, enum metric metric)
{
    if (metric != METRIC_DEFAULT)
        return metric;
    for (metric = METRIC_CPU; !report->has_alloc && metric < METRIC_DEFAULT; metric++) {
        if (report_has_metric(report, metric))
            return metric;
    }
    /* A USDT probe may give no sizes. */
    return report->alloc.total.count && !report->alloc.total.bytes ? METRIC_OBJECTS : METRIC_BYTES;
}

enum metric metric_in_both(const struct comparison *comparison, enum metric metric)
{
    if (metric == METRIC_DEFAULT && !comparison->has_alloc && comparison->has_cpu)
        return METRIC_CPU;
    return metric_in(comparison->reports[SIDE_NEW], metric);
}

bool report_has_metric(const struct report *report, enum metric metric)
{
    const bool has[] = {report->has_alloc,
                        report->has_alloc,
                        report->has_cpu,
                        report->modes & MODE_CONTENTION,
                        report->modes & MODE_CALLS,
                        report->modes & MODE_CALLS,
                        report->modes & MODE_CALLS,
                        report->modes & MODE_LIFETIME,
                        report->modes & MODE_EXCEPTIONS};

    return has[metric];
}

const struct site_tables *metric_tables(const struct report *report, enum metric metric)
{
    const struct site_tables *const all[] = {
        &report->alloc,       &report->alloc,       &report->cpu,         &report->contention.sites,
        &report->calls.sites, &report->calls.sites, &report->calls.sites, &report->lifetimes.live,
        &report->throws};

    return all[metric];
}

uint64_t metric_value(enum metric metric, struct amount amount)
{
    if (metric == METRIC_APPLICATION)
        return amount.samples;
    return metrics[metric].is_in_bytes || metrics[metric].is_in_ns ? amount.bytes : amount.count;
}

uint64_t metric_next_path(const struct report *report, enum metric metric, guint *index,
                          struct site_path *path)
{
    const GArray *sites = metric_tables(report, metric)->sites;

    while (*index < sites->len) {
        const struct site_row *site = &g_array_index(sites, struct site_row, (*index)++);
        uint64_t value = metric_value(metric, site->amount);

        if (value) {
            site_path_of(path, report, site, site_process_frame(report, site),
                         metric_has_types(metric));
            return value;
        }
    }
    return 0;
}

/* PIDs differ from run to run, so processes go by their names. */
struct call_tree *metric_compared(const struct comparison *comparison, enum metric metric)
{
    struct call_tree *tree = call_tree_new();
    bool has_processes = comparison->reports[SIDE_OLD]->processes->len > 1 ||
                         comparison->reports[SIDE_NEW]->processes->len > 1;
    struct site_path path;

    for (int side = 0; side < SIDE_COUNT; side++) {
        const struct report *report = comparison->reports[side];
        const GArray *sites = metric_tables(report, metric)->sites;

        for (guint i = 0; i < sites->len; i++) {
            const struct site_row *site = &g_array_index(sites, struct site_row, i);
            uint64_t value = metric_value(metric, site->amount);

            site_path_of(&path, report, site,
                         has_processes ? report_process_name(report, site->pid) : NULL,
                         metric_has_types(metric));
            call_tree_add(tree, &path, side == SIDE_OLD ? value : 0, side == SIDE_NEW ? value : 0);
        }
    }
    return tree;
}
