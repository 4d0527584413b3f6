/* The text of --help, from which the man page is made too. */
#include "commands.h"
#include "option_table.h"
#include "runtime.h"

#define HELP_COLUMN 24
#define LINE_COLUMNS 92

static const char record_help[] =
    "Shows who allocates what in a running .NET or Mono process, with no restart and no flag.\n"
    "\n"
    "  sudo allocbpf -p 4121                  record until Ctrl-C, then print the report\n"
    "  sudo allocbpf -n Shop -d 30s           find the process by its name; stop after 30 s\n"
    "  sudo allocbpf -- dotnet Shop.dll       launch it, and record from before Main\n"
    "  sudo allocbpf -n Shop -- dotnet run    of all that a command starts, record only Shop\n"
    "  sudo allocbpf -p 4121 --gc             which GCs pause it, and what sets them off\n"
    "  sudo allocbpf -p 4121 --lifetime       what stays alive: the search for a leak\n"
    "  sudo allocbpf -p 4121 --heap-shot      all that is alive, and what keeps it alive\n"
    "  sudo allocbpf --calls 'Shop.Cart.*' -- dotnet Shop.dll    how often each runs, and how "
    "long\n"
    "  sudo allocbpf --stat -d 30s            where the CPU goes, in every process\n"
    "  sudo allocbpf --window Replay-Engine --fail-on-alloc -- dotnet Replay.dll events.bin\n"
    "  sudo allocbpf -p 4121 -d 30s -o shop.html     a flame graph and tables, in one page\n"
    "  sudo allocbpf -p 4121 --every 1m --keep 60    leave it on, and keep the last hour\n"
    "\n"
    "Usage: allocbpf [MODES] [OPTIONS] (-p PID | -n NAME | -- COMMAND...)\n"
    "       allocbpf --stat [OPTIONS]\n"
    "       allocbpf report LOG... [OPTIONS]\n"
    "       allocbpf diff OLD NEW [OPTIONS]\n"
    "       allocbpf ps [-f json]\n"
    "       allocbpf doctor [-p PID] [-f json]\n";

static const char logging_help[] =
    "\n"
    "Mono's logging profiler: --profile=logging:OPTION,... also writes a file for mprof-decoder\n"
    "  output, out, o=FILE            that file (profiler-log.prof)\n"
    "  jit, j                         --jit\n"
    "  allocations, alloc, a          --exact\n"
    "  enter-leave, calls, c          --calls '*'\n"
    "  statistical, stat, s           --stat\n"
    "  unreachable, free, f; heap-shot, heap, h\n"
    "                                 --exact, and at each dump what is live and what was freed\n"
    "  gc-dumps, gc-d, gcd=N          dump the next N full GCs (0); -1 for all\n"
    "  gc-commands, gc-c, gcc=FILE    take that N from FILE\n"
    "  per-thread-buffer-size, tbs=N; statistical-thread-buffer-size, sbs=N\n"
    "                                 --ring-size, at 800 bytes for each of the larger N (10000)\n"
    "  write-buffer-size, wbs=N       --write-buffer (1024)\n";

static const char report_help[] =
    "Prints the report of a log, also of one that is still being written, or that Mono's own\n"
    "profiler wrote. Several logs are merged. Needs no privileges.\n"
    "\n"
    "  allocbpf report allocbpf-4121.mlpd -o shop.html\n"
    "  allocbpf report allocbpf-4121.mlpd --from 10s --to 20s --type String --top 25\n"
    "  allocbpf report allocbpf-4121.mlpd -f json | jq '.alloc.types[0]'\n"
    "  allocbpf report shop-*.mlpd -f csv --table methods\n"
    "\n"
    "Usage: allocbpf report LOG... [OPTIONS]      LOG may be - for standard input\n";

static const char diff_help[] =
    "Shows what grew and what shrank from one log to another, by type and by method.\n"
    "\n"
    "  allocbpf diff before.mlpd after.mlpd\n"
    "  allocbpf diff before.mlpd after.mlpd -o change.svg     red grew, and blue shrank\n"
    "\n"
    "Usage: allocbpf diff OLD NEW [OPTIONS]\n";

static const char ps_help[] =
    "Lists the .NET and Mono processes: PID, user, runtime, container and command line. Without\n"
    "sudo it sees only your own.\n"
    "\n"
    "  sudo allocbpf ps\n"
    "  sudo allocbpf ps -f json | jq '.[].pid'\n"
    "\n"
    "Usage: allocbpf ps [OPTIONS]\n";

static const char doctor_help[] =
    "Checks what works on this machine, and says how to fix the rest. It also prints how to "
    "record\n"
    "without sudo. The exit code is 1 if the default mode would not work.\n"
    "\n"
    "  sudo allocbpf doctor            the kernel, BTF, lockdown and privileges\n"
    "  sudo allocbpf doctor -p 4121    also that process's runtime, names and probe points\n"
    "\n"
    "Usage: allocbpf doctor [OPTIONS]\n";

static const char *const openings[] = {
    [COMMAND_RECORD] = record_help, [COMMAND_REPORT] = report_help, [COMMAND_DIFF] = diff_help,
    [COMMAND_PS] = ps_help,         [COMMAND_DOCTOR] = doctor_help,
};

static const char *const headings[] = {
    [GROUP_TARGET] = "Target",
    [GROUP_MODES] = "Modes, which combine",
    [GROUP_RECORDING] = "Recording",
    [GROUP_FILTERS] = "Filters. A name may leave out its namespace, and * is any text",
    [GROUP_LIMITS] = "Limits for CI, on the total. In a recording the first three imply --exact",
    [GROUP_REPORT] = "Report",
    [GROUP_OTHER] = "Other options",
};

static const char exit_codes[] = "\nExit codes: 0 done, 1 failed or a limit could not be checked, "
                                 "2 usage, 3 a limit was broken,\n"
                                 "4 the launched command failed.\n";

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
        fputs(logging_help, stdout);
    fputs(exit_codes, stdout);
    if (command == COMMAND_RECORD)
        printf("Knows %s.\n", runtimes);
}
