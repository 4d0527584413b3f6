#include "command_line.h"
#include "commands.h"
#include "messages.h"

#include <malloc.h>
#include <nss.h>

#define MMAP_THRESHOLD_BYTES (128 << 10)

static enum exit_code (*const commands[])(const struct options *options) = {
    [COMMAND_RECORD] = record_command, [COMMAND_REPORT] = report_command,
    [COMMAND_DIFF] = diff_command,     [COMMAND_PS] = ps_command,
    [COMMAND_DOCTOR] = doctor_command,
};

/* A static C library would load the host's modules, which are for another version of it. */
static void look_up_users_in_files(void)
{
#ifdef ALLOCBPF_STATIC
    __nss_configure_lookup("passwd", "files");
    __nss_configure_lookup("group", "files");
    __nss_configure_lookup("initgroups", "files");
#endif
}

int main(int argc, char **argv)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Options) options = NULL;

    /* Left alone, this limit rises after the kernel's BTF is read, and megabytes stay resident. */
    mallopt(M_MMAP_THRESHOLD, MMAP_THRESHOLD_BYTES);
    look_up_users_in_files();
    say_messages_of_layers();
    if (argc > 2 && !strcmp(argv[1], "__complete")) {
        print_completions(argv + 2);
        return EXIT_DONE;
    }
    options = options_parse(argv + (argc > 0), &error);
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
    if (options->remark)
        say("warning: %s", options->remark);
    return (int)commands[options->command](options);
}
