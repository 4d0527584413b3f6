#include "log_file.h"

#include <errno.h>
#include <unistd.h>
#include <zlib.h>

#define CHUNK_BYTES (64U << 10)
#define GZIP_WINDOW_BITS (MAX_WBITS + 16)
#define MEMORY_LEVEL 8

struct log_output {
    int fd, write_errno;
    bool is_compressed;
    z_stream zlib;
    uint8_t chunk[CHUNK_BYTES];
};

struct log_input {
    FILE *file;
    bool is_compressed;
    int status; /* zlib's last */
    uint64_t file_bytes;
    z_stream zlib;
    uint8_t chunk[CHUNK_BYTES];
};

struct log_output *log_output_new(int fd, bool is_compressed)
{
    struct log_output *output = g_new0(struct log_output, 1);

    output->fd = fd;
    output->is_compressed = is_compressed;
    if (is_compressed && deflateInit2(&output->zlib, Z_DEFAULT_COMPRESSION, Z_DEFLATED,
                                      GZIP_WINDOW_BITS, MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
        output->write_errno = ENOMEM;
    return output;
}

void log_output_free(struct log_output *output)
{
    if (output->is_compressed)
        deflateEnd(&output->zlib);
    g_free(output);
}

int log_output_errno(const struct log_output *output)
{
    return output->write_errno;
}

static void write_all(struct log_output *output, const uint8_t *bytes, size_t total)
{
    for (size_t done = 0; done < total && !output->write_errno;) {
        ssize_t size = write(output->fd, bytes + done, total - done);

        if (size > 0)
            done += (size_t)size;
        else if (errno != EINTR)
            output->write_errno = size ? errno : ENOSPC;
    }
}

/* It is one gzip member with flushes inside, since Mono's library stops after the first member. */
void log_output_write(struct log_output *output, const GByteArray *bytes, enum log_write kind)
{
    static const int flushes[] = {[LOG_WRITE_MORE] = Z_NO_FLUSH,
                                  [LOG_WRITE_FLUSH] = Z_SYNC_FLUSH,
                                  [LOG_WRITE_LAST] = Z_FINISH};
    z_stream *zlib = &output->zlib;

    if (!output->is_compressed || output->write_errno) {
        write_all(output, bytes->data, bytes->len);
        return;
    }
    zlib->next_in = bytes->data;
    zlib->avail_in = bytes->len;
    do {
        zlib->next_out = output->chunk;
        zlib->avail_out = CHUNK_BYTES;
        deflate(zlib, flushes[kind]);
        write_all(output, output->chunk, CHUNK_BYTES - zlib->avail_out);
    } while (!zlib->avail_out);
}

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
