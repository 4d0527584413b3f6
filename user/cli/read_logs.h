/* From the logs on a command line to one stream of events, with a progress bar if it is slow. */
#pragma once

#include "core/core_reader.h"
#include "time_of_day.h"
#include <allocbpf/event.h>
#include <glib.h>

/* A path of - is standard input. `range` gets its dates, and may be NULL. */
bool read_logs(char *const *paths, size_t count, const struct core_options *cores,
               struct time_range *range, struct event_sink sink, GError **error);
