/* What the shells' completion scripts ask of allocbpf. */
#include "commands.h"
#include "option_table.h"

static char **candidates_for(char **words)
{
    guint last = g_strv_length(words) - 1;
    enum command command = command_named(last ? words[0] : NULL);
    const struct option_row *row = last ? option_find(words[last - 1]) : NULL;

    if (row && row->value)
        return option_choices(row, command);
    if (words[last][0] == '-')
        return option_spellings(command, "--");
    return g_strdupv((char **)&command_names[last ? COMMAND_COUNT : COMMAND_REPORT]);
}

void print_completions(char **words)
{
    g_auto(GStrv) candidates = candidates_for(words);

    for (char **candidate = candidates; *candidate; candidate++)
        puts(*candidate);
}
