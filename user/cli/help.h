/* The text of --help, from which the man page is made too. */
#pragma once

#include "options.h"

void print_help(enum command command);
