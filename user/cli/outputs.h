/* The files that a command writes. They are opened before the work, so that a bad path wastes no
 * recording. Under sudo they belong to the caller. */
#pragma once

#include "commands.h"

typedef struct outputs Outputs;

/* Opens the report's files. The caller owns the result. Returns NULL and sets `error` on failure.
 */
struct outputs *outputs_open(const struct options *options, GError **error);
void outputs_free(struct outputs *outputs);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Outputs, outputs_free)

/* Writes the report to each file and to standard output, and its warnings to standard error.
 * Returns the exit code for the limits and for any write that failed, having said why. */
enum exit_code outputs_write(struct outputs *outputs, struct profile *profile);

/* Renames an existing log to NAME.old, and makes a new one. Returns -1 and sets `error` on failure.
 */
int log_file_create(const char *path, GError **error);
