/* The tables of --lifetime. */
#include "tables.h"

static json_t *types_of(const struct report *report)
{
    const GArray *rows = report->lifetimes.types;
    json_t *list = json_array();

    for (guint i = 0; i < rows->len; i++) {
        const struct lifetime_row *row = &g_array_index(rows, struct lifetime_row, i);

        json_array_append_new(list, json_pack("{ss sI sI sI sI sI sI sI}", "name", row->name,
                                              "freed_count", integer(row->freed.count),
                                              "freed_bytes", integer(row->freed.bytes),
                                              "live_count", integer(row->live.count), "live_bytes",
                                              integer(row->live.bytes), "unjudged_count",
                                              integer(row->unjudged.count), "unjudged_bytes",
                                              integer(row->unjudged.bytes), "mean_age_ns",
                                              integer(mean_age_ns(row))));
    }
    return list;
}

static json_t *live_of(const struct report *report)
{
    return json_sites(report, report->lifetimes.live.sites, "type", "bytes");
}

static GArray *live_sites_of(const struct report *report)
{
    return table_sites_of(report->lifetimes.live.sites);
}

static json_t *ages_of(const struct report *report)
{
    const GArray *rows = report->lifetimes.types;
    json_t *list = json_array();

    for (guint i = 0; i < rows->len; i++) {
        const struct lifetime_row *row = &g_array_index(rows, struct lifetime_row, i);
        json_t *object = row->freed.count ? json_pack("{ss}", "name", row->name) : NULL;

        for (int class = 0; object && class < AGE_CLASSES; class ++)
            json_object_set_new(object, ages_table.columns[class + 1].key,
                                json_integer(integer(row->ages[class])));
        if (object)
            json_array_append_new(list, object);
    }
    return list;
}

static json_t *freed_of(const struct report *report)
{
    json_t *list = json_array();

    for (guint i = 0; i < report->lifetimes.freed->len; i++) {
        const struct freed_row *row = &g_array_index(report->lifetimes.freed, struct freed_row, i);

        json_array_append_new(
            list,
            json_pack("{sI sI sI ss sI sI}", "pid", integer(report_pid(report, row->pid)),
                      "generation", integer(row->generation), "start_ns",
                      integer(report_elapsed_ns(report, row->start_ns)), "name", row->name, "count",
                      integer(row->amount.count), "bytes", integer(row->amount.bytes)));
    }
    return list;
}

/* A type has a row for each step that changes it. */
static json_t *history_of(const struct report *report)
{
    const struct lifetime_tables *lifetimes = &report->lifetimes;
    json_t *list = json_array();

    for (size_t step = 0; step < lifetimes->step_count; step++) {
        uint64_t end_ns =
            report->start_ns + MIN((step + 1) * lifetimes->step_ns, report->duration_ns);

        for (guint i = 0; i < lifetimes->series->len; i++) {
            const struct live_series *series = lifetimes->series->pdata[i];

            if (series->bytes[step] != (step ? series->bytes[step - 1] : 0))
                json_array_append_new(list, json_pack("{sI ss sI sI}", "time_ns",
                                                      integer(report_elapsed_ns(report, end_ns)),
                                                      "name", series->name, "count",
                                                      integer(series->counts[step]), "bytes",
                                                      integer(series->bytes[step])));
        }
    }
    return list;
}

static bool has_lifetimes(const struct report *report)
{
    return report->modes & MODE_LIFETIME;
}

// clang-format off
const struct table lifetime_table = {
    "lifetime", "Lifetimes", "lifetimes", "record with --lifetime", has_lifetimes, types_of,
    {{"name", "Type", UNIT_TYPE},
     {"freed_count", "Freed objects", UNIT_COUNT},
     {"freed_bytes", "Freed bytes", UNIT_BYTES},
     {"live_count", "Live objects", UNIT_COUNT},
     {"live_bytes", "Live bytes", UNIT_BYTES},
     {"unjudged_count", "Too new to tell", UNIT_COUNT},
     {"unjudged_bytes", "Their bytes", UNIT_BYTES},
     {"mean_age_ns", "Mean age at death", UNIT_NS}},
    METRIC_LIVE};

const struct table alive_table = {
    "live", "Still alive", "lifetimes", "record with --lifetime", has_lifetimes, live_of,
    {{"type", "Type", UNIT_TYPE},
     {"stack", "Allocated at", UNIT_STACK},
     {"count", "Objects", UNIT_COUNT},
     {"bytes", "Bytes", UNIT_BYTES},
     {"pid", "PID", UNIT_ID}},
    METRIC_LIVE, live_sites_of};

const struct table ages_table = {
    "ages", "Age at death", "lifetimes", "record with --lifetime", has_lifetimes, ages_of,
    {{"name", "Type", UNIT_TEXT},
     {"under_1ms", "< 1 ms", UNIT_COUNT},
     {"under_10ms", "< 10 ms", UNIT_COUNT},
     {"under_100ms", "< 100 ms", UNIT_COUNT},
     {"under_1s", "< 1 s", UNIT_COUNT},
     {"under_10s", "< 10 s", UNIT_COUNT},
     {"under_100s", "< 100 s", UNIT_COUNT},
     {"under_1000s", "< 1000 s", UNIT_COUNT},
     {"older", "Older", UNIT_COUNT}}};

const struct table freed_table = {
    "freed", "Freed by each", "lifetimes", "record with --lifetime", has_lifetimes, freed_of,
    {{"pid", "PID", UNIT_ID},
     {"generation", "Generation", UNIT_ID},
     {"start_ns", "Collection", UNIT_MOMENT},
     {"name", "Type", UNIT_TEXT},
     {"count", "Objects", UNIT_COUNT},
     {"bytes", "Bytes", UNIT_BYTES}}};

const struct table history_table = {
    "history", "Live over time", "lifetimes", "record with --lifetime", has_lifetimes, history_of,
    {{"time_ns", "Time", UNIT_MOMENT},
     {"name", "Type", UNIT_TEXT},
     {"count", "Objects", UNIT_COUNT},
     {"bytes", "Bytes", UNIT_BYTES}}};
// clang-format on
