#include "commands.h"
#include "log_reader.h"
#include "messages.h"
#include "outputs.h"

#include <allocbpf/error.h>
#include <errno.h>

static bool read_log(const char *path, struct profile *profile, GError **error)
{
    if (!strcmp(path, "-"))
        return log_read(stdin, "standard input", profile_sink(profile), error);

    FILE *file = fopen(path, "re");
    int cause = errno;

    if (!file)
        return fail(error, ERROR_FAILED, "cannot read %s: %s.\n%s", path, g_strerror(cause),
                    cause == EACCES ? "Only its owner can read a log: run as that user."
                                    : "Give the path of the .mlpd file that a recording wrote.");

    bool is_read = log_read(file, path, profile_sink(profile), error);

    fclose(file);
    return is_read;
}

enum exit_code report_command(const struct options *options)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Profile) profile = profile_new(&options->rules);
    g_autoptr(Outputs) outputs =
        read_log(options->operands[0], profile, &error) ? outputs_open(options, &error) : NULL;

    if (!outputs) {
        say_error(NULL, error);
        return EXIT_FAILED;
    }
    return outputs_write(outputs, profile);
}
