#include "log_output.h"

#include <zlib.h>

#define CHUNK_BYTES (64U << 10)
#define GZIP_WINDOW_BITS (MAX_WBITS + 16)
#define MEMORY_LEVEL 8

struct log_output {
    struct write_queue *queue;
    bool is_compressed;
    z_stream zlib;
    uint8_t chunk[CHUNK_BYTES];
};

struct log_output *log_output_new(int fd, bool is_compressed)
{
    struct log_output *output = g_new0(struct log_output, 1);

    output->queue = write_queue_new(fd);
    output->is_compressed = is_compressed;
    if (is_compressed && deflateInit2(&output->zlib, Z_DEFAULT_COMPRESSION, Z_DEFLATED,
                                      GZIP_WINDOW_BITS, MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
        g_error("out of memory"); /* as any allocation of GLib's would */
    return output;
}

void log_output_free(struct log_output *output)
{
    if (output->is_compressed)
        deflateEnd(&output->zlib);
    write_queue_free(output->queue);
    g_free(output);
}

int log_output_errno(const struct log_output *output)
{
    return write_queue_errno(output->queue);
}

struct write_queue *log_output_queue(const struct log_output *output)
{
    return output->queue;
}

/* It is one gzip member with flushes inside, since Mono's library stops after the first member. */
void log_output_write(struct log_output *output, const GByteArray *bytes, enum log_write kind)
{
    static const int flushes[] = {[LOG_WRITE_MORE] = Z_NO_FLUSH,
                                  [LOG_WRITE_FLUSH] = Z_SYNC_FLUSH,
                                  [LOG_WRITE_LAST] = Z_FINISH};
    z_stream *zlib = &output->zlib;

    if (!output->is_compressed || log_output_errno(output)) {
        write_queue_add(output->queue, bytes->data, bytes->len);
        return;
    }
    zlib->next_in = bytes->data;
    zlib->avail_in = bytes->len;
    do {
        zlib->next_out = output->chunk;
        zlib->avail_out = CHUNK_BYTES;
        deflate(zlib, flushes[kind]);
        write_queue_add(output->queue, output->chunk, CHUNK_BYTES - zlib->avail_out);
    } while (!zlib->avail_out);
}
