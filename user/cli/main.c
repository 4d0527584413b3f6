#include "commands.h"
#include "messages.h"

int main(int argc, char **argv)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Options) options = options_parse(argc, argv, &error);

    if (!options) {
        say("%s\nSee allocbpf --help.", error->message);
        return EXIT_USAGE;
    }
    if (options->wants_help) {
        print_help(options->command);
        return EXIT_DONE;
    }
    if (options->wants_version) {
        puts("allocbpf " ALLOCBPF_VERSION);
        return EXIT_DONE;
    }
    return (int)(options->command == COMMAND_REPORT ? report_command(options)
                                                    : record_command(options));
}
