/* A listing's top rows and their cells in words, for the formats that people read. */
#pragma once

#include "report.h"

typedef struct sheet {
    const struct listing *listing;
    GPtrArray *rows;
    const struct table_column *columns[MAX_LISTED_FIGURES + 1]; /* of its figures, and then NULL */
    /* Of each figure, if a row that is shown has an error. */
    const struct table_column *bounds[MAX_LISTED_FIGURES];
    double worst_error;
} Sheet;

struct sheet sheet_of(const struct listing *listing, unsigned top);

static inline void sheet_clear(struct sheet *sheet)
{
    g_ptr_array_unref(sheet->rows);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Sheet, sheet_clear)

struct human sheet_spell(const struct table_column *column, const void *row, bool may_lack);

/* Of a figure that has bounds. */
double sheet_error(const struct sheet *sheet, size_t figure, const void *row);

/* The first figure's share or ratio; "" if the listing has neither. */
struct human sheet_proportion(const struct sheet *sheet, const void *row);

void sheet_append_subject(GString *line, const struct listing *listing, const void *row);

/* Its heading, if `row` is NULL. */
const char *sheet_name(const struct sheet *sheet, size_t index, const void *row);
