#include "log_input.h"

#include <inttypes.h>
#include <zlib.h>

#define MAX_SEARCH_BYTES (64U << 20)
#define CHUNK_BYTES (64U << 10)
#define LEAST_LOG_BYTES 256
#define NEARLY_BYTES 512 /* what damage may do to the size of the last buffer */
#define GZIP_WINDOW_BITS (MAX_WBITS + 16)

struct log_input {
    FILE *file;
    bool is_compressed;
    int status; /* zlib's last */
    uint64_t file_bytes, offset;
    uint32_t last_word; /* of the file so far */
    z_stream zlib;
    uint8_t chunk[CHUNK_BYTES];
};

static bool fill(struct log_input *input)
{
    if (!input->zlib.avail_in) {
        input->zlib.next_in = input->chunk;
        input->zlib.avail_in = (uInt)fread(input->chunk, 1, CHUNK_BYTES, input->file);
        input->file_bytes += input->zlib.avail_in;
        for (uInt back = MIN(input->zlib.avail_in, sizeof(input->last_word)); back; back--)
            input->last_word =
                input->last_word >> 8 | (uint32_t)input->chunk[input->zlib.avail_in - back] << 24;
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
    input->offset += size - input->zlib.avail_out;
    return size - input->zlib.avail_out;
}

void log_input_look_for_damage(struct log_input *input)
{
    uint8_t bytes[4096];
    uint64_t offset = input->offset;

    while (input->is_compressed && input->offset < MAX_SEARCH_BYTES &&
           log_input_read(input, bytes, sizeof(bytes)))
        continue;
    input->offset = offset;
}

uint64_t log_input_offset(const struct log_input *input)
{
    return input->offset;
}

char *log_input_describe_damage(const struct log_input *input, uint64_t offset, uint64_t end)
{
    if (input->is_compressed)
        return g_strdup_printf("damaged at or before offset %" PRIu64 " (%" PRIu64
                               " once it is unpacked)",
                               input->file_bytes - input->zlib.avail_in, offset);
    if (end <= offset + 1)
        return g_strdup_printf("damaged at offset %" PRIu64, offset);
    return g_strdup_printf("damaged between offsets %" PRIu64 " and %" PRIu64, offset, end);
}

/* A trailer ends in the unpacked size. */
bool log_input_has_trailer(const struct log_input *input)
{
    uint32_t unpacked = (uint32_t)input->zlib.total_out;

    return log_input_is_cut(input) && input->last_word >= LEAST_LOG_BYTES &&
           input->last_word - unpacked + NEARLY_BYTES <= 2 * NEARLY_BYTES;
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
