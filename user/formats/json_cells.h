/* Cells as JSON values, from which JSON, CSV and the page are all written. Each result is new. */
#pragma once

#include "report.h"

#include <jansson.h>

json_t *json_cell(const struct report *report, enum unit unit, union cell cell);
json_t *json_column(const struct report *report, const struct table_column *column,
                    const void *row);

/* A list with an object for each row. */
json_t *json_rows(const struct report *report, const struct table_type *type, const GArray *rows);

json_t *json_texts(const char *const *texts, size_t count);

/* For JSON that is too large to build whole: writes `value`, and frees it. No `<` is left, so it is
 * safe inside HTML too. */
void json_put(FILE *file, json_t *value);

static inline bool column_is_shown(const struct report *report, const struct table_column *column)
{
    return column->label && report_shows(report, column->modes);
}

/* `path` has dots between its keys. Takes over `value`. */
void json_set_at(json_t *object, const char *path, json_t *value);

/* The analyses keep their sums in range. */
static inline json_int_t integer(uint64_t number)
{
    return (json_int_t)number;
}
