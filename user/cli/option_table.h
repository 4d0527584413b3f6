/* Every option, in one table. The parser, --help, the man page and completion all come from it. */
#pragma once

#include "option_row.h"

/* It ends in a row without a name. */
const struct option_row *option_table(void);

/* By --NAME, --ALIAS or -LETTER. Returns NULL if there is none. */
const struct option_row *option_find(const char *typed);

/* Each name and alias that the command takes, after `dashes`. The caller frees the result. */
char **option_spellings(enum command command, const char *dashes);
