/* The rows of a diff. Each figure of a report's row is there three times: old, new and delta. */
#include "tables.h"

void json_set_change(json_t *object, const char *key, uint64_t old, uint64_t new)
{
    static const char *const prefixes[] = {"old_", "new_", "delta_"};
    const json_int_t values[] = {integer(old), integer(new), change_of(old, new)};

    for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++) {
        g_autofree char *whole_key = g_strconcat(prefixes[i], key, NULL);

        json_object_set_new(object, whole_key, json_integer(values[i]));
    }
}

static void set_bytes(json_t *object, const char *key, const struct amount *sides)
{
    json_set_change(object, key, sides[SIDE_OLD].bytes, sides[SIDE_NEW].bytes);
}

static void set_count(json_t *object, const char *key, const struct amount *sides)
{
    json_set_change(object, key, sides[SIDE_OLD].count, sides[SIDE_NEW].count);
}

json_t *table_change(const struct table *table, const struct change_row *row)
{
    json_t *object = json_pack("{ss}", "name", row->name);

    if (table == &types_table) {
        set_bytes(object, "bytes", row->self);
        set_count(object, "count", row->self);
    } else if (table == &methods_table) {
        set_bytes(object, "self_bytes", row->self);
        set_bytes(object, "total_bytes", row->total);
        set_count(object, "self_count", row->self);
        set_count(object, "total_count", row->total);
    } else if (table == &calls_table) {
        set_count(object, "count", row->self);
        set_bytes(object, "elapsed_ns", row->total);
        json_set_change(object, "application_ns", row->total[SIDE_OLD].samples,
                        row->total[SIDE_NEW].samples);
    } else {
        set_count(object, "self", row->self);
        set_count(object, "total", row->total);
    }
    return object;
}

json_t *table_changes(const struct table *table, const struct site_tables *old,
                      const struct site_tables *new)
{
    g_autoptr(GArray) rows = comparison_match(old, new, table == &types_table);
    json_t *list = json_array();

    for (guint i = 0; i < rows->len; i++)
        json_array_append_new(list,
                              table_change(table, &g_array_index(rows, struct change_row, i)));
    return list;
}
