/* A log's bytes on their way to and from a file, plain or through gzip. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

struct log_output;
struct log_input;

enum log_write {
    LOG_WRITE_MORE,
    LOG_WRITE_FLUSH, /* a reader can get all so far */
    LOG_WRITE_LAST,
};

/* `fd` stays the caller's. The caller owns the result. */
struct log_output *log_output_new(int fd, bool is_compressed);
void log_output_free(struct log_output *output);
void log_output_write(struct log_output *output, const GByteArray *bytes, enum log_write kind);

/* The errno of the first write that failed, or 0. Nothing is written after that. */
int log_output_errno(const struct log_output *output);

/* `file` stays the caller's, who learns of failure from ferror. The caller owns the result. */
struct log_input *log_input_new(FILE *file);
void log_input_free(struct log_input *input);

/* Returns how many bytes there were, up to `size`. */
size_t log_input_read(struct log_input *input, uint8_t *bytes, size_t size);

/* How much has been taken from the file. */
uint64_t log_input_file_bytes(const struct log_input *input);

/* After a short read: whether compressed data stopped before its end, or was damaged. */
bool log_input_is_cut(const struct log_input *input);
bool log_input_is_damaged(const struct log_input *input);
