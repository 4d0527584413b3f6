/* Reads the command line by the table of options. */
#pragma once

#include "options.h"

/* `words` follow the program's name, and end with NULL. The caller owns the result. Returns NULL
 * and sets `error` to ERROR_USAGE on failure. */
struct options *options_parse(char **words, GError **error);
