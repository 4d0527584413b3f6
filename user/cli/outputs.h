/* Writing reports. Their files are checked before the work, so that a bad path wastes no recording.
 * A function that returns false or an exit code has said why. */
#pragma once

#include "commands.h"
#include "files.h"
#include "results.h"

/* For all the formats in the options. `rules` must outlive the result, which the caller owns. */
struct results *results_new(const struct options *options, const struct rules *rules);

/* Each path has the format at its place in the options. The caller owns the result. Returns NULL
 * and sets `error` on failure. */
struct outputs *outputs_open(const struct options *options, const GPtrArray *paths,
                             struct reader_wait wait, GError **error);
void outputs_free(struct outputs *outputs);
DEFINE_AUTOPTR(Outputs, outputs)

/* For a run that has recorded nothing: only files that are not there yet will be written. */
void outputs_keep_old_files(struct outputs *outputs);

/* Whether the log has the metric and the table that the options ask for. `name` is for messages. */
bool outputs_can_show(const struct options *options, struct results *results, const char *name);

/* With `old`, they write a diff from it. The second also writes to standard output, and the
 * warnings to standard error. Its exit code is for the limits, and for any write that failed. */
bool outputs_write_files(struct outputs *outputs, struct results *results, struct results *old);
enum exit_code outputs_write(struct outputs *outputs, struct results *results, struct results *old);
