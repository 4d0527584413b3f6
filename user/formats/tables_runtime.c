/* The tables of --jit and --exceptions. */
#include "tables.h"

static json_t *compiled_of(const struct report *report)
{
    json_t *list = json_array();

    for (guint i = 0; i < report->jit.methods->len; i++) {
        const struct method_row *row = &g_array_index(report->jit.methods, struct method_row, i);

        json_array_append_new(list, json_pack("{ss sI sI}", "name", row->name, "ns",
                                              integer(row->self.bytes), "count",
                                              integer(row->self.count)));
    }
    return list;
}

static json_t *exceptions_of(const struct report *report)
{
    json_t *list = json_array();

    for (guint i = 0; i < report->throws.types->len; i++) {
        const struct type_row *row = &g_array_index(report->throws.types, struct type_row, i);

        json_array_append_new(
            list, json_pack("{ss sI}", "type", row->name, "count", integer(row->amount.count)));
    }
    return list;
}

static json_t *throws_of(const struct report *report)
{
    return json_sites(report, report->throws.sites, "type", NULL);
}

static GArray *throw_sites_of(const struct report *report)
{
    return table_sites_of(report->throws.sites);
}

static bool has_jit(const struct report *report)
{
    return report->modes & MODE_JIT;
}

static bool has_throws(const struct report *report)
{
    return report->modes & MODE_EXCEPTIONS;
}

// clang-format off
const struct table jit_table = {
    "jit", "Compiled", "compilations", "record with --jit", has_jit, compiled_of,
    {{"name", "Method", UNIT_TEXT},
     {"ns", "Time", UNIT_NS},
     {"count", "Compilations", UNIT_COUNT}}};

const struct table exceptions_table = {
    "exceptions", "Exceptions", "exceptions", "record with --exceptions", has_throws, exceptions_of,
    {{"type", "Type", UNIT_TYPE},
     {"count", "Throws", UNIT_COUNT}},
    METRIC_THROWS};

const struct table throws_table = {
    "throws", "Throws", "exceptions", "record with --exceptions", has_throws, throws_of,
    {{"type", "Type", UNIT_TYPE},
     {"stack", "Stack", UNIT_STACK},
     {"count", "Throws", UNIT_COUNT},
     {"pid", "PID", UNIT_ID}},
    METRIC_THROWS, throw_sites_of};
// clang-format on
