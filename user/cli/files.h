/* The files that a command makes. Under sudo they belong to the caller. No function here goes
 * through another user's link. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Both return a descriptor, or -1 and set `error`. An existing log is first renamed to NAME.old. */
int report_file_create(const char *path, GError **error);
int log_file_create(const char *path, GError **error);

/* Within one directory. Sets errno on failure. */
bool file_rename(const char *path, const char *new_path);
void file_delete(const char *path);
