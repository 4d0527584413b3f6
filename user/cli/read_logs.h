/* From the logs on a command line to one stream of events, with a progress bar if it is slow. */
#pragma once

#include <allocbpf/event.h>
#include <glib.h>

/* A path of - is standard input. */
bool read_logs(char *const *paths, size_t count, struct event_sink sink, GError **error);
