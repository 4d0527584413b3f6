/* A log's bytes on their way to a file, plain or through gzip. */
#pragma once

#include "write_queue.h"

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct log_output;

enum log_write {
    LOG_WRITE_MORE,
    LOG_WRITE_FLUSH, /* a reader can get all so far */
    LOG_WRITE_LAST,
};

/* `fd` stays the caller's. The caller owns the result. */
struct log_output *log_output_new(int fd, bool is_compressed);
void log_output_free(struct log_output *output);
void log_output_write(struct log_output *output, const GByteArray *bytes, enum log_write kind);

struct write_queue *log_output_queue(const struct log_output *output);

/* The errno of the first write that failed, or 0. Nothing is written after that. */
int log_output_errno(const struct log_output *output);
