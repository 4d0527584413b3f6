/* One table, as RFC 4180 has it but for the line ends. Its columns are the JSON report's keys. */
#include "format.h"
#include "json_cells.h"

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

    if (json_is_boolean(value)) {
        fputs(json_is_true(value) ? "true" : "false", file);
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

/* The keys, if `row` is NULL. */
static void write_row(FILE *file, const struct report *report, const struct table_type *type,
                      const void *row)
{
    for (const struct table_column *column = type->columns; column->key; column++) {
        if (!column_is_shown(report, column))
            continue;

        json_auto_t *value = row ? json_column(report, column, row) : NULL;

        fputs(column == type->columns ? "" : ",", file);
        if (row)
            write_cell(file, value);
        else
            fputs(column->key, file);
    }
    fputc('\n', file);
}

static void write_csv(FILE *file, const struct report *report, const struct output_options *options)
{
    const struct table_type *type = report_table_for(report, options->metric, options->table);
    const struct table *table = report_table(report, type); /* it may have more columns */
    guint count = MIN(report_rows(report, type)->len,
                      options->is_top_given ? (guint)options->top : G_MAXUINT);

    write_row(file, report, table ? table->type : type, NULL);
    for (guint i = 0; table && i < count; i++)
        write_row(file, report, table->type, row_at(table->rows, i));
}

const struct format csv_format = {
    "csv", {".csv"}, "one table, for spreadsheets", write_csv, .shows_diffs = true};
