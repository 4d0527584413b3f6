/* A log's bytes on their way from a file, plain or through gzip. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

struct log_input;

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
