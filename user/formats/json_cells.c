#include "json_cells.h"

json_t *json_texts(const char *const *texts, size_t count)
{
    json_t *list = json_array();

    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, json_string(texts[i]));
    return list;
}

static json_t *json_stack(const struct report *report, uint32_t stack)
{
    const char *frames[MAX_STACK_DEPTH];

    return json_texts(frames, name_table_frames(report->names, stack, frames));
}

static json_t *json_numbers(const uint64_t *numbers, size_t count)
{
    json_t *array = json_array();

    for (size_t i = 0; i < count; i++)
        json_array_append_new(array, json_integer(integer(numbers[i])));
    return array;
}

json_t *json_cell(const struct report *report, enum unit unit, union cell cell)
{
    if (unit_is_text(unit))
        return json_string(cell.text);
    switch (unit) {
    case UNIT_FLAG:
    case UNIT_INFERRED:
        return json_boolean(cell.number);
    case UNIT_PERCENT:
        return json_real(cell.percent);
    case UNIT_PROCESS:
        return json_integer(recording_pid(report->recording, (uint32_t)cell.number));
    case UNIT_MOMENT:
        return json_integer(integer(report_elapsed_ns(report, (uint64_t)cell.number)));
    case UNIT_DATE:
        return json_string(human_date((uint64_t)cell.number).text);
    case UNIT_STACK:
        return json_stack(report, (uint32_t)cell.number);
    case UNIT_TEXTS:
    case UNIT_PATH:
        return json_texts(cell.texts, g_strv_length((char **)cell.texts));
    case UNIT_DURATIONS:
        return json_numbers(cell.durations->ns, cell.durations->count);
    case UNIT_SIZES:
        return json_numbers(cell.sizes->bytes, MAX_SIZES);
    default:
        return json_integer(cell.number);
    }
}

json_t *json_column(const struct report *report, const struct table_column *column, const void *row)
{
    union cell cell = cell_of(column, row);

    return column->unit == UNIT_TABLE ? json_rows(report, column->table, cell.rows)
                                      : json_cell(report, column->unit, cell);
}

void json_set_at(json_t *object, const char *path, json_t *value)
{
    for (const char *dot; (dot = strchr(path, '.')); path = dot + 1) {
        size_t length = (size_t)(dot - path);

        if (!json_object_getn(object, path, length))
            json_object_setn_new(object, path, length, json_object());
        object = json_object_getn(object, path, length);
    }
    json_object_set_new(object, path, value);
}

json_t *json_rows(const struct report *report, const struct table_type *type, const GArray *rows)
{
    json_t *list = json_array();

    for (guint i = 0; i < rows->len; i++) {
        json_t *object = json_object();

        for (const struct table_column *column = type->columns; column->key; column++) {
            if (column_is_shown(report, column) || column->is_always_in_json)
                json_set_at(object, column->key, json_column(report, column, row_at(rows, i)));
        }
        json_array_append_new(list, object);
    }
    return list;
}

static int put_bytes(const char *bytes, size_t size, void *file)
{
    for (size_t i = 0; i < size; i++) {
        if (bytes[i] == '<')
            fputs("\\u003c", file);
        else
            fputc_unlocked(bytes[i], file);
    }
    return 0;
}

void json_put(FILE *file, json_t *value)
{
    json_dump_callback(value, put_bytes, file,
                       JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
    json_decref(value);
}
