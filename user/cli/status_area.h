/* Text on standard error that the next takes the place of: the live table, or a progress bar.
 *
 * Between writes the terminal is in no special state, and the cursor waits at the start of the
 * text. So nothing has to be restored, not even after kill -9, and resizing does no harm. */
#pragma once

#include <stdbool.h>

enum status_style {
    STATUS_NONE, /* it is not a terminal */
    STATUS_LINE, /* one line, with no escape codes */
    STATUS_FULL,
};

struct status_size {
    unsigned columns, rows;
};

enum status_style status_area_style(void);

/* What there is room for now. */
struct status_size status_area_size(void);

/* Neither waits for a terminal that is stopped, nor draws from the background. The first takes
 * lines that fit. The second takes one without a newline, and cuts it. */
void status_area_show(const char *lines);
void status_area_show_line(const char *line);

/* Any thread may call it. */
void status_area_clear(void);
