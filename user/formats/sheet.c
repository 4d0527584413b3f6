#include "sheet.h"

#include "format.h"

#define LEAST_SHOWN_PERCENT 0.05

struct human sheet_spell(const struct table_column *column, const void *row, bool may_lack)
{
    union cell cell = cell_of(column, row);
    struct human human = {"-"};

    if (unit_is_text(column->unit))
        g_strlcpy(human.text, cell.text, sizeof(human.text));
    else if (column->unit == UNIT_PERCENT)
        g_snprintf(human.text, sizeof(human.text), "%.1f%%", cell.percent);
    else if (column->is_change)
        human = human_change(column->unit, cell.number);
    else if (cell.number || !(may_lack || column->unit == UNIT_NS))
        human = human_number(column->unit, (uint64_t)cell.number);
    return human;
}

static double size_of(const struct table_column *column, const void *row)
{
    union cell cell = cell_of(column, row);

    return column->unit == UNIT_PERCENT ? cell.percent : (double)cell.number;
}

static int compare_sizes(const void *left, const void *right, void *column)
{
    double a = ABS(size_of(column, *(void *const *)left)),
           b = ABS(size_of(column, *(void *const *)right));

    return (a < b) - (a > b);
}

/* All that is known of it is that its share rounds to nothing. */
static bool is_speck(const struct sheet *sheet, const void *row)
{
    const struct table_column *bounds = bounds_column(sheet->listing->type, sheet->columns[0]);

    if (!bounds || !sheet->listing->whole)
        return false;

    uint64_t high = (uint64_t)cell_of(bounds + 1, row).number;

    return percent_of(high, sheet->listing->whole) < LEAST_SHOWN_PERCENT &&
           error_of((uint64_t)cell_of(sheet->columns[0], row).number,
                    (uint64_t)cell_of(bounds, row).number, high) > TOO_UNCERTAIN_TO_RANK;
}

static bool is_listed(const struct sheet *sheet, const void *row)
{
    const struct table_column *const *column = sheet->columns;

    while (*column && !cell_of(*column, row).number)
        column++;
    return *column || !sheet->listing->is_ranked;
}

/* The caller owns the result. */
static GPtrArray *pick_rows(const struct sheet *sheet, unsigned top)
{
    const struct listing *listing = sheet->listing;
    GPtrArray *rows = g_ptr_array_new();
    unsigned most = listing->lines ? (top + 1) / 2 : top; /* each of those takes several lines */

    if (listing->most_rows && !(top > DEFAULT_TOP && (listing->base || listing->counts_rest)))
        most = MIN(top, listing->most_rows);
    for (guint i = 0; i < listing->rows->len; i++) {
        void *row = row_at(listing->rows, i);

        if (is_listed(sheet, row) && (top > DEFAULT_TOP || !is_speck(sheet, row)))
            g_ptr_array_add(rows, row);
    }
    if (listing->is_ranked)
        g_ptr_array_sort_with_data(rows, compare_sizes, (void *)sheet->columns[0]); /* stable */
    if (!listing->is_whole && rows->len > most)
        g_ptr_array_set_size(rows, (int)most);
    return rows;
}

double sheet_error(const struct sheet *sheet, size_t figure, const void *row)
{
    return error_of((uint64_t)cell_of(sheet->columns[figure], row).number,
                    (uint64_t)cell_of(sheet->bounds[figure], row).number,
                    (uint64_t)cell_of(sheet->bounds[figure] + 1, row).number);
}

/* Sets the sheet's bounds, and returns the worst error that it shows. */
static double find_errors(struct sheet *sheet, const GPtrArray *rows)
{
    double worst = 0;

    for (size_t i = 0; sheet->columns[i]; i++) {
        double own = 0;

        if (!i || sheet->listing->figures[i].has_error)
            sheet->bounds[i] = bounds_column(sheet->listing->type, sheet->columns[i]);
        for (guint r = 0; sheet->bounds[i] && r < rows->len; r++)
            own = MAX(own, sheet_error(sheet, i, rows->pdata[r]));
        sheet->bounds[i] = own > 0 ? sheet->bounds[i] : NULL;
        worst = MAX(worst, own);
    }
    return worst;
}

struct sheet sheet_of(const struct listing *listing, unsigned top)
{
    struct sheet sheet = {listing};

    for (size_t i = 0; listing->figures[i].key; i++)
        sheet.columns[i] = column_named(listing->type, listing->figures[i].key);
    g_assert(sheet.columns[0]);
    sheet.rows = pick_rows(&sheet, top);
    sheet.worst_error = find_errors(&sheet, sheet.rows);
    return sheet;
}

struct human sheet_proportion(const struct sheet *sheet, const void *row)
{
    const struct listing *listing = sheet->listing;
    uint64_t number = (uint64_t)cell_of(sheet->columns[0], row).number;
    struct human share = {""};

    if (listing->base) {
        uint64_t base = (uint64_t)cell_of(column_named(listing->type, listing->base), row).number;

        return human_ratio(base, base + number);
    }
    if (listing->whole)
        g_snprintf(share.text, sizeof(share.text), "%.1f%%", percent_of(number, listing->whole));
    return share;
}

void sheet_append_subject(GString *line, const struct listing *listing, const void *row)
{
    for (const char *at = listing->subject; *at; at++) {
        size_t length = *at == '{' ? strcspn(at + 1, "}") : 0;
        g_autofree char *key = g_strndup(at + 1, length);
        const struct table_column *column = column_named(listing->type, key);

        if (!column)
            g_string_append_c(line, *at);
        else
            g_string_append(line, unit_is_text(column->unit)
                                      ? cell_of(column, row).text
                                      : sheet_spell(column, row, false).text);
        at += column ? length + 1 : 0;
    }
}

const char *sheet_name(const struct sheet *sheet, size_t index, const void *row)
{
    const struct listed *name = &sheet->listing->names[index];

    return row ? cell_of(column_named(sheet->listing->type, name->key), row).text : name->heading;
}
