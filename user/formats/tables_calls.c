/* The tables of --calls. */
#include "tables.h"

static json_t *with_figures(json_t *object, struct amount amount)
{
    json_object_update_new(object, json_pack("{sI sI sI}", "count", integer(amount.count),
                                             "elapsed_ns", integer(amount.bytes), "application_ns",
                                             integer(amount.samples)));
    return object;
}

static json_t *calls_of(const struct report *report)
{
    g_autoptr(GArray) rows = site_tables_inclusive(&report->calls.sites);
    json_t *list = json_array();

    for (guint i = 0; i < rows->len; i++) {
        const struct method_row *row = &g_array_index(rows, struct method_row, i);
        json_t *object = with_figures(json_pack("{ss}", "name", row->name), calls_inclusive(row));

        json_object_update_new(object,
                               json_pack("{sI sI}", "self_elapsed_ns", integer(row->self.bytes),
                                         "self_application_ns", integer(row->self.samples)));
        json_array_append_new(list, object);
    }
    return list;
}

static json_t *callers_of(const struct report *report)
{
    json_t *list = json_array();

    for (guint i = 0; i < report->calls.callers->len; i++) {
        const struct caller_row *row = &g_array_index(report->calls.callers, struct caller_row, i);

        json_array_append_new(
            list, with_figures(json_pack("{ss ss}", "caller", row->caller, "callee", row->callee),
                               row->amount));
    }
    return list;
}

static bool has_calls(const struct report *report)
{
    return report->modes & MODE_CALLS;
}

// clang-format off
const struct table calls_table = {
    "calls", "Calls", "calls", "record with --calls", has_calls, calls_of,
    {{"name", "Method", UNIT_METHOD},
     {"count", "Calls", UNIT_COUNT},
     {"elapsed_ns", "Elapsed", UNIT_NS},
     {"application_ns", "Application", UNIT_NS},
     {"self_elapsed_ns", "Own elapsed", UNIT_NS},
     {"self_application_ns", "Own application", UNIT_NS}},
    METRIC_CALLS};

const struct table callers_table = {
    "callers", "Callers and callees", "calls", "record with --calls", has_calls, callers_of,
    {{"caller", "Caller", UNIT_METHOD},
     {"callee", "Callee", UNIT_METHOD},
     {"count", "Calls", UNIT_COUNT},
     {"elapsed_ns", "Elapsed", UNIT_NS},
     {"application_ns", "Application", UNIT_NS}},
    METRIC_CALLS};
// clang-format on
