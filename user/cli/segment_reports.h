/* With --every, the files of -o for each segment. */
#pragma once

#include "log_rotator.h"

/* As `open_reports` in struct rotation. `context` is a struct options. */
struct segment_reports *segment_reports_open(const void *context, const char *stamp,
                                             struct reader_wait wait, GError **error);
