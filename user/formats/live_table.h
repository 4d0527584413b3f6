/* The table that a recording shows on a terminal. */
#pragma once

#include "live_summary.h"

/* Lines that each end in a newline, and fit that many columns and rows. They hold escape codes for
 * colour alone. The caller frees the result. */
char *live_table(const struct live_summary *live, unsigned columns, unsigned rows);

/* Its gist as plain text, with no newline. The caller frees the result. */
char *live_line(const struct live_summary *live);
