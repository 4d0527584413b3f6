#include "log_input.h"

#include <zlib.h>

#define CHUNK_BYTES (64U << 10)
#define GZIP_WINDOW_BITS (MAX_WBITS + 16)

struct log_input {
    FILE *file;
    bool is_compressed;
    int status; /* zlib's last */
    uint64_t file_bytes;
    z_stream zlib;
    uint8_t chunk[CHUNK_BYTES];
};

static bool fill(struct log_input *input)
{
    if (!input->zlib.avail_in) {
        input->zlib.next_in = input->chunk;
        input->zlib.avail_in = (uInt)fread(input->chunk, 1, CHUNK_BYTES, input->file);
        input->file_bytes += input->zlib.avail_in;
    }
    return input->zlib.avail_in;
}

struct log_input *log_input_new(FILE *file)
{
    struct log_input *input = g_new0(struct log_input, 1);

    input->file = file;
    input->is_compressed =
        fill(input) && !memcmp(input->chunk, "\x1f\x8b", MIN(input->zlib.avail_in, 2));
    if (input->is_compressed)
        input->status = inflateInit2(&input->zlib, GZIP_WINDOW_BITS);
    return input;
}

void log_input_free(struct log_input *input)
{
    if (input->is_compressed)
        inflateEnd(&input->zlib);
    g_free(input);
}

/* These two return false when they can give no more. */
static bool copy_some(struct log_input *input)
{
    z_stream *zlib = &input->zlib;
    uInt size = fill(input) ? MIN(zlib->avail_in, zlib->avail_out) : 0;

    memcpy(zlib->next_out, zlib->next_in, size);
    zlib->next_in += size;
    zlib->avail_in -= size;
    zlib->next_out += size;
    zlib->avail_out -= size;
    return size;
}

static bool inflate_some(struct log_input *input)
{
    if (fill(input) && input->status == Z_STREAM_END)
        input->status = inflateReset(&input->zlib); /* another member */
    if (input->status != Z_OK)
        return false;
    input->status = inflate(&input->zlib, Z_NO_FLUSH);
    return true;
}

size_t log_input_read(struct log_input *input, uint8_t *bytes, size_t size)
{
    input->zlib.next_out = bytes;
    input->zlib.avail_out = (uInt)size;
    while (input->zlib.avail_out && (input->is_compressed ? inflate_some : copy_some)(input))
        continue;
    return size - input->zlib.avail_out;
}

uint64_t log_input_file_bytes(const struct log_input *input)
{
    return input->file_bytes;
}

bool log_input_is_cut(const struct log_input *input)
{
    return input->is_compressed && input->status != Z_STREAM_END;
}

bool log_input_is_damaged(const struct log_input *input)
{
    return input->status < Z_OK && input->status != Z_BUF_ERROR;
}
