/* From the logs on a command line to one stream of events, with a progress bar if it is slow. */
#pragma once

#include "core/core_reader.h"
#include <allocbpf/event.h>
#include <glib.h>

/* A path of - is standard input. */
bool read_logs(char *const *paths, size_t count, const struct core_options *cores,
               struct event_sink sink, GError **error);
