/* The files that a command makes. Under sudo they belong to the caller. Both functions return a
 * descriptor, or -1 and set `error`. */
#pragma once

#include <glib.h>

int report_file_create(const char *path, GError **error);

/* An existing log is first renamed to NAME.old. */
int log_file_create(const char *path, GError **error);
