/* JUnit XML, for a CI server's list of tests: a case for each window id or route. It fails where
 * the exit code does. */
#include "json_cells.h"
#include "sheet.h"
#include "text.h"

#include <stdlib.h>

struct suite {
    GString *cases;
    unsigned tests, failures, errors, skipped;
};

G_GNUC_PRINTF(2, 3)
static void append_escaped(GString *xml, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);

    g_autofree char *text = g_markup_vprintf_escaped(format, arguments);

    va_end(arguments);
    g_string_append(xml, text);
}

/* `outcome` is the name of its element, or NULL if it has passed. */
static void add_case(struct suite *suite, const char *class, const char *name, const char *outcome,
                     const char *reason, const char *output)
{
    g_autofree char *message = g_strndup(reason, strcspn(reason, "\n"));

    suite->tests++;
    suite->failures += !g_strcmp0(outcome, "failure");
    suite->errors += !g_strcmp0(outcome, "error");
    suite->skipped += !g_strcmp0(outcome, "skipped");
    append_escaped(suite->cases, "    <testcase classname=\"allocbpf.%s\" name=\"%s\">\n", class,
                   name);
    if (outcome)
        append_escaped(suite->cases, "      <%s message=\"%s\">%s</%s>\n", outcome, message, reason,
                       outcome);
    append_escaped(suite->cases, "      <system-out>%s</system-out>\n    </testcase>\n", output);
}

static const char *text_in(const struct table_type *type, const char *key, const void *row)
{
    const struct table_column *column = column_named(type, key);

    return column ? cell_of(column, row).text : "";
}

static void add_row(struct suite *suite, const struct report *report, const struct table_type *type,
                    const void *row)
{
    const char *status = text_in(type, "status", row), *reason = text_in(type, "reason", row);
    bool is_broken = !strcmp(status, "broken") && report->verdict.status == LIMITS_BROKEN;
    bool is_judged = !*status || !strcmp(status, "passed");
    g_autoptr(GString) output = g_string_new(NULL);

    for (const struct table_column *column = type->columns + 1; column->key; column++) {
        if (column_is_shown(report, column) && !column->is_bound && cell_of(column, row).number)
            g_string_append_printf(output, "%s: %s\n", column->key,
                                   sheet_spell(column, row, false).text);
    }
    add_case(suite, type->cases, cell_of(type->columns, row).text,
             is_broken   ? "failure"
             : is_judged ? NULL
                         : "skipped",
             is_broken ? reason : status, output->str);
}

/* For what no row can be blamed for. */
static void add_whole(struct suite *suite, const struct report *report,
                      const struct output_options *options)
{
    enum limit_status status = report->verdict.status;
    char *text = NULL;
    size_t size = 0;
    FILE *memory = open_memstream(&text, &size);

    text_write_summary(memory, report, (unsigned)options->top, true);
    text_write_violations(memory, report, options);
    fclose(memory);
    add_case(suite, "run", status ? "limit" : "recording",
             status == LIMITS_BROKEN      ? "failure"
             : status == LIMITS_UNCHECKED ? "error"
                                          : NULL,
             status ? report->verdict.text : "", text);
    free(text);
}

static void write_junit(FILE *file, const struct report *report,
                        const struct output_options *options)
{
    g_autoptr(GString) cases = g_string_new(NULL);
    struct suite suite = {cases};

    FOR_EACH_ROW (const struct table, table, report->tables)
        for (guint i = 0; table->type->cases && i < table->rows->len; i++)
            add_row(&suite, report, table->type, row_at(table->rows, i));
    if (!suite.tests || (report->verdict.status > LIMITS_PASSED && !suite.failures))
        add_whole(&suite, report, options);
    fprintf(
        file,
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n  <testsuite name=\"allocbpf\" "
        "tests=\"%u\" failures=\"%u\" errors=\"%u\" skipped=\"%u\">\n%s  </testsuite>\n"
        "</testsuites>\n",
        suite.tests, suite.failures, suite.errors, suite.skipped, cases->str);
}

const struct format junit_format = {
    "junit",     {".xml"},        "a test case for each window id or route",
    write_junit, SPELLING_SOURCE, .shows_diffs = true};
