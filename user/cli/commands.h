/* The commands. Each prints its own messages, and returns the exit code. */
#pragma once

#include "options.h"

enum exit_code {
    EXIT_DONE = 0,
    EXIT_FAILED = 1,
    EXIT_USAGE = 2,
    EXIT_LIMIT_BROKEN = 3,
    EXIT_COMMAND_FAILED = 4,
};

enum exit_code record_command(const struct options *options);
enum exit_code report_command(const struct options *options);
enum exit_code diff_command(const struct options *options);
enum exit_code ps_command(const struct options *options);
enum exit_code doctor_command(const struct options *options);

void print_help(enum command command);

/* `words` follow the program's name, up to the one that is being typed. Prints a candidate on each
 * line, or none where the shell should offer files. */
void print_completions(char **words);
