/* With --every, the files of -o for each segment. */
#pragma once

#include "log_rotator.h"
#include "options.h"

/* As `report_names` in struct rotation. The caller owns the result. */
GArray *segment_reports_names(const struct options *options);

/* As `open_reports` in struct rotation. `context` is a struct options. */
struct segment_reports *segment_reports_open(const void *context, const char *stamp,
                                             struct reader_wait wait, GError **error);
