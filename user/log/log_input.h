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

/* Reads on for at most 64 MiB, if this is gzip: that may notice damage only at its end. */
void log_input_look_for_damage(struct log_input *input);

/* How much has been taken from the file. */
uint64_t log_input_file_bytes(const struct log_input *input);

/* How many bytes the reads have given. */
uint64_t log_input_offset(const struct log_input *input);

/* Says that the log is damaged at that offset, or from there up to `end`. The caller frees the
 * result. In gzip the place in the file is only known not to be after what has been read. */
char *log_input_describe_damage(const struct log_input *input, uint64_t offset, uint64_t end);

/* After a short read of gzip that is cut: whether the file ends as a whole one of its size would.
 */
bool log_input_has_trailer(const struct log_input *input);

/* After a short read: whether compressed data stopped before its end, or was damaged. */
bool log_input_is_cut(const struct log_input *input);
bool log_input_is_damaged(const struct log_input *input);
