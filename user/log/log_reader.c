#include "log_reader.h"

#include "extension.h"
#include "log_heap.h"
#include "mlpd.h"

#include <allocbpf/error.h>
#include <errno.h>
#include <inttypes.h>

struct log_reader {
    FILE *file;
    char *name;
    struct log_input *input;
    struct log_header header;
    GByteArray *bytes;
    uint64_t damaged_buffers;
};

enum buffer_result {
    BUFFER_READ,
    BUFFER_NONE,
    BUFFER_CUT,
    BUFFER_NOT_A_BUFFER,
};

static bool check_file(const struct log_reader *reader, GError **error)
{
    return !ferror(reader->file) ||
           fail(error, ERROR_FAILED, "cannot read %s: %s.\nGive the path of an .mlpd file.",
                reader->name, g_strerror(errno));
}

struct log_reader *log_reader_open(FILE *file, const char *name, GError **error)
{
    g_autoptr(LogReader) reader = g_new0(struct log_reader, 1);

    *reader = (struct log_reader){file, g_strdup(name), .bytes = g_byte_array_new()};
    reader->input = log_input_new(file);
    if (!check_file(reader, error) || !log_header_read(reader->input, name, &reader->header, error))
        return NULL;
    return g_steal_pointer(&reader);
}

void log_reader_free(struct log_reader *reader)
{
    if (!reader)
        return;
    g_byte_array_unref(reader->bytes);
    g_free(reader->header.arguments);
    log_input_free(reader->input);
    g_free(reader->name);
    fclose(reader->file);
    g_free(reader);
}

uint64_t log_reader_wall_time_ms(const struct log_reader *reader)
{
    return reader->header.wall_time_ms;
}

/* The next `size` bytes of the file; a failed cursor if it has fewer. */
static struct cursor read_bytes(struct log_reader *reader, size_t size)
{
    g_byte_array_set_size(reader->bytes, (guint)size + 1);

    struct cursor bytes = cursor_over(reader->bytes->data, 0);

    bytes.size = log_input_read(reader->input, reader->bytes->data, size);
    bytes.failed = bytes.size < size;
    return bytes;
}

static enum buffer_result take_buffer(struct log_reader *reader, struct log_buffer *buffer)
{
    struct cursor header = read_bytes(reader, MLPD_BUFFER_HEADER_BYTES);
    uint64_t magic = cursor_uint(&header, 4), size = cursor_uint(&header, 4);

    if (header.failed)
        return header.size ? BUFFER_CUT : BUFFER_NONE;
    if (magic != MLPD_BUFFER_MAGIC || size > MAX_LOG_BUFFER_BYTES)
        return BUFFER_NOT_A_BUFFER;
    *buffer = (struct log_buffer){.time_ns = cursor_uint(&header, 8)};
    buffer->pointer_base = cursor_uint(&header, 8);
    buffer->object_base = cursor_uint(&header, 8);
    buffer->thread = cursor_uint(&header, 8);
    buffer->method = cursor_uint(&header, 8);
    buffer->records = read_bytes(reader, size);
    return buffer->records.failed ? BUFFER_CUT : BUFFER_READ;
}

static enum buffer_result read_buffers(struct log_reader *reader, struct log_decoder *decoder)
{
    const struct log_options *options = decoder->options;
    const struct log_header *header = &reader->header;
    enum buffer_result result = BUFFER_CUT;
    struct log_buffer buffer;

    while (!header->is_cut && decoder->extension_version <= EXTENSION_VERSION &&
           (result = take_buffer(reader, &buffer)) == BUFFER_READ) {
        if (!header->is_ours && !decoder->mono)
            decoder->mono = mono_log_new(header, header->time_ns ? header->time_ns : buffer.time_ns,
                                         options->catalog, decoder->names, options->sink);
        reader->damaged_buffers += !log_decode_buffer(decoder, &buffer);
        if (options->on_progress)
            options->on_progress(options->context, log_input_file_bytes(reader->input));
    }
    return result;
}

static void warn(struct event_sink sink, const char *text)
{
    event_emit(sink, &(struct event){EVENT_WARNING, .warning = text});
}

static void finish(const struct log_reader *reader, struct log_decoder *decoder,
                   enum buffer_result result)
{
    struct event_sink sink = decoder->options->sink;
    bool needs_end_mark = !decoder->mono || mono_log_finish(decoder->mono, decoder->latest_ns);

    log_names_finish(decoder->names);
    if (decoder->mono)
        event_emit(sink, &(struct event){EVENT_PROGRESS, .time_ns = decoder->latest_ns});
    if (result == BUFFER_NOT_A_BUFFER || log_input_is_damaged(reader->input))
        warn(sink, "the log is damaged, and what follows the damage is left out.");
    if (reader->damaged_buffers)
        warn(sink,
             "the log has records that make no sense; the rest of their buffers is left out.");
    if (result == BUFFER_NONE && !log_input_is_cut(reader->input) && !reader->damaged_buffers &&
        (decoder->has_end || !needs_end_mark))
        event_emit(sink, &(struct event){EVENT_END, .time_ns = decoder->latest_ns});
}

bool log_reader_read(struct log_reader *reader, const struct log_options *options, GError **error)
{
    g_autoptr(GStringChunk) strings = g_string_chunk_new(1024);
    g_autofree struct backtrace_memo *memo = g_new0(struct backtrace_memo, 1);
    struct log_decoder decoder = {&reader->header,
                                  options,
                                  log_names_new(options->catalog),
                                  .heap = log_heap_new(),
                                  .monitors = log_monitors_new(),
                                  .strings = strings,
                                  .memo = memo};

    decoder.calls = call_book_new(options->catalog, log_decoder_sink(&decoder));

    enum buffer_result result = read_buffers(reader, &decoder);
    bool is_read = check_file(reader, error) &&
                   (decoder.extension_version <= EXTENSION_VERSION ||
                    fail(error, ERROR_FAILED,
                         "%s is a log of version %" PRIu64 ", and this allocbpf reads up to %d.\n"
                         "Read it with a newer allocbpf.",
                         reader->name, decoder.extension_version, EXTENSION_VERSION));

    if (is_read)
        finish(reader, &decoder, result);
    mono_log_free(decoder.mono);
    call_book_free(decoder.calls);
    log_monitors_free(decoder.monitors);
    log_heap_free(decoder.heap);
    log_names_free(decoder.names);
    return is_read;
}
