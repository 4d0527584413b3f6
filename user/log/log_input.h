/* A log's bytes on their way from a file, plain or through gzip, and where they were damaged. */
#pragma once

#include <allocbpf/cursor.h>
#include <glib.h>
#include <stdio.h>
#include <zlib.h>

struct log_input {
    FILE *file;          /* ferror tells of failure */
    GByteArray *part;    /* the header or a buffer, as far as it has been taken. A NUL follows */
    uint64_t offset;     /* of that, once the file is unpacked */
    uint64_t file_bytes; /* read so far */
    bool has_run_out;
    char *damage; /* says where the first is */

    bool is_compressed;
    int status;         /* zlib's last */
    uint32_t last_word; /* of the file so far */
    z_stream zlib;
    uint8_t chunk[64U << 10];
};

/* `input` must be all zeros. It takes over `file`. */
void log_input_init(struct log_input *input, FILE *file);
void log_input_clear(struct log_input *input);

void log_input_next_part(struct log_input *input);

/* Adds the next `size` bytes to the part. The result has those that there were, has failed if they
 * are fewer, and is valid until the next call. */
struct cursor log_input_take(struct log_input *input, size_t size);

/* Reads on for at most 64 MiB, if this is gzip: that may notice damage only at its end. */
void log_input_look_for_damage(struct log_input *input);

/* At that offset, or from there up to `end`. Only the first counts. */
void log_input_note_damage(struct log_input *input, uint64_t offset, uint64_t end);

/* Once it has run out: whether gzip stopped before its end, whether the file even so ends as a
 * whole one of its size would, and whether zlib has found damage. */
bool log_input_is_cut(const struct log_input *input);
bool log_input_has_trailer(const struct log_input *input);
bool log_input_is_damaged(const struct log_input *input);
