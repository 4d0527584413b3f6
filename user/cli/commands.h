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
