/* The text of --help, from which the man page is made too. */
#include "commands.h"
#include "option_table.h"
#include "runtime.h"

#include <help_texts.h> /* NAME_help for each help/NAME.txt */

#define HELP_COLUMN 24
#define LINE_COLUMNS 92

static const char *const openings[] = {
    [COMMAND_RECORD] = record_help, [COMMAND_REPORT] = report_help, [COMMAND_DIFF] = diff_help,
    [COMMAND_PS] = ps_help,         [COMMAND_DOCTOR] = doctor_help,
};

static const char *const headings[] = {
    [GROUP_TARGET] = "Target",
    [GROUP_MODES] = "Modes, which combine",
    [GROUP_RECORDING] = "Recording",
    [GROUP_CONTINUOUS] = "Leaving it on",
    [GROUP_FILTERS] = "Filters. A name may leave out its namespace, and * is any text",
    [GROUP_LIMITS] = "Limits for CI. In a recording they imply --exact",
    [GROUP_REPORT] = "Report",
    [GROUP_OTHER] = "Other options",
};

static void print_wrapped(const char *label, const char *text)
{
    g_auto(GStrv) words = g_strsplit(text, " ", -1);
    int column = printf("%s", label);

    for (char **word = words; *word; word++) {
        if (word == words ? column + 2 > HELP_COLUMN : column + strlen(*word) >= LINE_COLUMNS)
            column = printf("\n") - 1;
        column += printf("%*s%s", MAX(HELP_COLUMN - column, 1), "", *word);
    }
    putchar('\n');
}

static void print_option(const struct option_row *row, enum command command)
{
    g_auto(GStrv) choices = option_choices(row, command);
    g_autofree char *list = g_strjoinv(", ", choices);
    g_autofree char *text = g_strjoin(" ", row->help, *list ? list : NULL, NULL);
    g_autoptr(GString) label = g_string_new("      ");

    if (row->letter)
        g_string_printf(label, "  -%c, ", row->letter);
    g_string_append_printf(label, "--%s", row->name);
    if (row->alias)
        g_string_append_printf(label, ", --%s", row->alias);
    if (row->value)
        g_string_append_printf(label, " %s", row->value);
    print_wrapped(label->str, text);
}

static void print_group(enum option_group group, enum command command)
{
    bool has_heading = false;

    for (const struct option_row *row = option_table(); row->name; row++) {
        if (row->group != group || !option_is_for(row, command))
            continue;
        if (!has_heading)
            printf("\n%s\n", headings[group]);
        has_heading = true;
        print_option(row, command);
    }
    if (group == GROUP_TARGET && command == COMMAND_RECORD)
        print_wrapped("  -- COMMAND...",
                      "launch it, and follow what it starts; under sudo it runs as you");
}

void print_help(enum command command)
{
    g_autofree char *runtimes = runtime_list_supported();

    fputs(openings[command], stdout);
    for (enum option_group group = 0; group < GROUP_COUNT; group++)
        print_group(group, command);
    if (command == COMMAND_PS || command == COMMAND_DOCTOR)
        return;
    puts("\nFormats");
    for (const struct format *const *format = formats; *format; format++) {
        if (command_has_format(command, *format))
            printf("  %-11s %-17s %s\n", (*format)->name, (*format)->extensions[0],
                   (*format)->purpose);
    }
    if (command == COMMAND_RECORD)
        printf("\n%s", logging_help);
    printf("\n%s", exit_codes_help);
    if (command == COMMAND_RECORD)
        printf("Knows %s.\n", runtimes);
}
