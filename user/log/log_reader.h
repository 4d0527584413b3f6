/* MLPD, plain or gzip, to events. A log is untrusted, and may be cut anywhere or still growing. */
#pragma once

#include <allocbpf/event.h>
#include <glib.h>
#include <stdio.h>

#define MAX_LOG_BUFFER_BYTES (16U << 20)

/* Sends the events of every whole buffer to `sink`. A log that is cut or damaged is no error: it
 * yields no EVENT_END, and damage yields an EVENT_WARNING. Returns false and sets `error` if `file`
 * is no log that we can read; `name` is for that message. */
bool log_read(FILE *file, const char *name, struct event_sink sink, GError **error);
