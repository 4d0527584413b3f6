/* One table, as RFC 4180 has it but for the line ends. Its columns are the JSON report's keys. */
#include "format.h"
#include "tables.h"

/* A spreadsheet would run it. A negative number is harmless. */
static bool is_formula(const char *text)
{
    while (*text == '"' || g_unichar_isspace(g_utf8_get_char(text)))
        text = g_utf8_next_char(text);

    size_t digits = *text == '-' ? strspn(text + 1, "0123456789") : 0;

    if (digits && (!text[1 + digits] || text[1 + digits] == ';'))
        return false;
    /* Also in their full-width forms. */
    return *text && g_utf8_strchr("=+-@\uff1d\uff0b\uff0d\uff20", -1, g_utf8_get_char(text));
}

/* Where `;` parts the columns, as in much of Europe, a cell begins after each one. */
static void write_text(FILE *file, const char *text)
{
    fputc('"', file);
    for (const char *at = text; *at; at++) {
        if ((at == text || at[-1] == ';') && is_formula(at))
            fputc('\'', file);
        if (*at == '"')
            fputc('"', file);
        fputc(*at, file);
    }
    fputc('"', file);
}

static void write_cell(FILE *file, const json_t *value)
{
    if (json_is_integer(value)) {
        fprintf(file, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
        return;
    }

    g_autoptr(GString) text = g_string_new(json_string_value(value));

    for (size_t i = 0; i < json_array_size(value); i++) {
        const json_t *item = json_array_get(value, i);

        g_string_append(text, i ? ";" : "");
        if (json_is_integer(item))
            g_string_append_printf(text, "%" JSON_INTEGER_FORMAT, json_integer_value(item));
        else
            g_string_append(text, json_string_value(item));
    }
    write_text(file, text->str);
}

static void write_rows(FILE *file, const json_t *rows, const GPtrArray *keys,
                       const struct output_options *options)
{
    size_t count =
        MIN(json_array_size(rows), options->is_top_given ? (size_t)options->top : SIZE_MAX);

    for (guint k = 0; k < keys->len; k++)
        fprintf(file, "%s%c", (const char *)keys->pdata[k], k + 1 < keys->len ? ',' : '\n');
    for (size_t i = 0; i < count; i++) {
        for (guint k = 0; k < keys->len; k++) {
            write_cell(file, json_object_get(json_array_get(rows, i), keys->pdata[k]));
            fputc(k + 1 < keys->len ? ',' : '\n', file);
        }
    }
}

static void write_csv(FILE *file, const struct report *report, const struct output_options *options)
{
    const struct table *table =
        table_for(report, options->table, metric_in(report, options->metric));
    json_auto_t *rows = table->rows(report);
    g_autoptr(GPtrArray) keys = g_ptr_array_new();

    for (const struct column *column = table->columns; column->key; column++) {
        if (column_is_in(column, report))
            g_ptr_array_add(keys, (char *)column->key);
    }
    write_rows(file, rows, keys, options);
}

/* The table of a diff, and what it compares on one side. */
static const struct table *compared(const struct comparison *comparison,
                                    const struct output_options *options, enum side side,
                                    const struct site_tables **sites)
{
    enum metric metric = metric_in_both(comparison, options->metric);
    const struct table *table = table_for(comparison->reports[SIDE_NEW], options->table, metric);

    if (table == &cpu_table || table == &calls_table || !metric_has_types(metric))
        metric = table->metric;
    *sites = table == &heap_table ? &comparison->reports[side]->heap.last
                                  : metric_tables(comparison->reports[side], metric);
    return table == &cpu_table || table == &calls_table       ? table
           : table == &methods_table || table == &waits_table ? &methods_table
                                                              : &types_table;
}

static void write_diff(FILE *file, const struct comparison *comparison,
                       const struct output_options *options)
{
    const struct site_tables *old, *new;
    const struct table *table = compared(comparison, options, SIDE_OLD, &old);

    compared(comparison, options, SIDE_NEW, &new);

    json_auto_t *rows = table_changes(table, old, new);
    json_auto_t *blank = table_change(table, &(struct change_row){""});
    g_autoptr(GPtrArray) keys = g_ptr_array_new();

    for (void *at = json_object_iter(blank); at; at = json_object_iter_next(blank, at))
        g_ptr_array_add(keys, (char *)json_object_iter_key(at));
    write_rows(file, rows, keys, options);
}

const struct format csv_format = {
    "csv", {".csv"}, "one table, for spreadsheets", write_csv, write_diff};
