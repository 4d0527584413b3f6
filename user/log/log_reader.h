/* MLPD to events: ours or Mono's, plain or gzip. A log is untrusted, and may be cut anywhere or
 * still growing. */
#pragma once

#include "catalog.h"

#include <stdio.h>

#define MAX_LOG_BUFFER_BYTES (16U << 20)

struct log_options {
    struct catalog *catalog; /* gives the ids, so logs that share one can be merged */
    struct event_sink sink;

    /* Our spelling of a method's name in a log of Mono's, or NULL to leave it. It is freed. */
    char *(*respell)(const char *name, bool *is_wrapper);

    /* Told after each buffer how much of the file has been read. May be NULL. */
    void (*on_progress)(void *context, uint64_t file_bytes);
    void *context;
};

/* Takes over `file`, also on failure, and reads its header. Returns NULL and sets `error` if it is
 * no log that we can read; `name` is for messages. The caller owns the result. */
struct log_reader *log_reader_open(FILE *file, const char *name, GError **error);
void log_reader_free(struct log_reader *reader);
DEFINE_AUTOPTR(LogReader, log_reader)

/* Whether allocbpf wrote it. */
bool log_reader_is_ours(const struct log_reader *reader);

/* When the log began, since 1970. */
uint64_t log_reader_wall_time_ms(const struct log_reader *reader);

/* Sends the events of every whole buffer, once. A log that is cut or damaged is no error: it yields
 * no EVENT_END, and damage yields an EVENT_DAMAGE. */
bool log_reader_read(struct log_reader *reader, const struct log_options *options, GError **error);
