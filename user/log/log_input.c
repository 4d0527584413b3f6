#include "log_input.h"

#include <inttypes.h>

#define MAX_SEARCH_BYTES (64U << 20)
#define LEAST_LOG_BYTES 256
#define NEARLY_BYTES 512 /* what damage may do to the size of the last buffer */
#define GZIP_WINDOW_BITS (MAX_WBITS + 16)

static bool fill(struct log_input *input)
{
    if (!input->zlib.avail_in) {
        input->zlib.next_in = input->chunk;
        input->zlib.avail_in = (uInt)fread(input->chunk, 1, sizeof(input->chunk), input->file);
        input->file_bytes += input->zlib.avail_in;
        for (uInt back = MIN(input->zlib.avail_in, sizeof(input->last_word)); back; back--)
            input->last_word =
                input->last_word >> 8 | (uint32_t)input->chunk[input->zlib.avail_in - back] << 24;
    }
    return input->zlib.avail_in;
}

void log_input_init(struct log_input *input, FILE *file)
{
    input->file = file;
    input->part = g_byte_array_new();
    input->is_compressed =
        fill(input) && !memcmp(input->chunk, "\x1f\x8b", MIN(input->zlib.avail_in, 2));
    if (input->is_compressed)
        input->status = inflateInit2(&input->zlib, GZIP_WINDOW_BITS);
}

void log_input_clear(struct log_input *input)
{
    if (input->is_compressed)
        inflateEnd(&input->zlib);
    g_byte_array_unref(input->part);
    g_free(input->damage);
    fclose(input->file);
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

static size_t read_into(struct log_input *input, uint8_t *bytes, size_t size)
{
    input->zlib.next_out = bytes;
    input->zlib.avail_out = (uInt)size;
    while (input->zlib.avail_out && (input->is_compressed ? inflate_some : copy_some)(input))
        continue;
    return size - input->zlib.avail_out;
}

void log_input_next_part(struct log_input *input)
{
    input->offset += input->part->len;
    g_byte_array_set_size(input->part, 0);
}

struct cursor log_input_take(struct log_input *input, size_t size)
{
    guint start = input->part->len;
    uint8_t *bytes = g_byte_array_set_size(input->part, start + (guint)size + 1)->data + start;
    size_t got = read_into(input, bytes, size);

    g_byte_array_set_size(input->part, start + (guint)got);
    bytes[got] = '\0';
    input->has_run_out |= got < size;
    return (struct cursor){bytes, got, .failed = got < size};
}

void log_input_look_for_damage(struct log_input *input)
{
    uint8_t bytes[4096];
    size_t left = input->is_compressed ? MAX_SEARCH_BYTES : 0;

    while (left && read_into(input, bytes, sizeof(bytes)))
        left -= sizeof(bytes);
}

/* In gzip the place in the file is only known not to be after what has been read. */
void log_input_note_damage(struct log_input *input, uint64_t offset, uint64_t end)
{
    if (input->damage)
        return;
    if (input->is_compressed)
        input->damage =
            g_strdup_printf("at or before offset %" PRIu64 " (%" PRIu64 " once it is unpacked)",
                            input->file_bytes - input->zlib.avail_in, offset);
    else if (end <= offset + 1)
        input->damage = g_strdup_printf("at offset %" PRIu64, offset);
    else
        input->damage = g_strdup_printf("between offsets %" PRIu64 " and %" PRIu64, offset, end);
}

/* A trailer ends in the unpacked size. */
bool log_input_has_trailer(const struct log_input *input)
{
    uint32_t unpacked = (uint32_t)input->zlib.total_out;

    return log_input_is_cut(input) && input->last_word >= LEAST_LOG_BYTES &&
           input->last_word - unpacked + NEARLY_BYTES <= 2 * NEARLY_BYTES;
}

bool log_input_is_cut(const struct log_input *input)
{
    return input->is_compressed && input->status != Z_STREAM_END;
}

bool log_input_is_damaged(const struct log_input *input)
{
    return input->status < Z_OK && input->status != Z_BUF_ERROR;
}
