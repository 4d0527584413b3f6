#include "log_reader.h"

#include "buffer_sum.h"
#include "extension.h"
#include "log_records.h"
#include "mlpd.h"

#include <allocbpf/error.h>
#include <errno.h>
#include <inttypes.h>

/* A closed log ends in this text, and then a sync point, and then any sum. */
#define END_MARK EXTENSION_PREFIX "end"
#define SYNC_POINT_BYTES 3

struct log_reader {
    FILE *file;
    char *name;
    struct log_input *input;
    struct log_header header;
    GByteArray *bytes; /* the last buffer, with its header */
    uint64_t offset;   /* of that */
    char *damage;      /* says where the first is */
};

enum buffer_result {
    BUFFER_READ,
    BUFFER_NONE,
    BUFFER_CUT,
    BUFFER_DAMAGED, /* the next may be whole */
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
    g_free(reader->damage);
    g_free(reader->name);
    fclose(reader->file);
    g_free(reader);
}

uint64_t log_reader_wall_time_ms(const struct log_reader *reader)
{
    return reader->header.wall_time_ms;
}

/* From `place` up to `end` in the last buffer. */
static void note_damage(struct log_reader *reader, size_t place, size_t end)
{
    if (!reader->damage)
        reader->damage =
            log_input_describe_damage(reader->input, reader->offset + place, reader->offset + end);
}

/* The next `size` bytes of the file, which go to that place; a failed cursor if it has fewer. */
static struct cursor read_bytes(struct log_reader *reader, size_t place, size_t size)
{
    g_byte_array_set_size(reader->bytes, (guint)(place + size + 1));

    struct cursor bytes = cursor_over(reader->bytes->data + place, 0);

    bytes.size = log_input_read(reader->input, reader->bytes->data + place, size);
    bytes.failed = bytes.size < size;
    return bytes;
}

/* A buffer that claims too many bytes looks like a cut one, but it may hold the log's very end. */
static bool runs_past_end(const struct log_reader *reader, struct cursor records, size_t size)
{
    const uint8_t *mark = memmem(records.bytes, records.size, END_MARK, sizeof(END_MARK));
    size_t tail = SYNC_POINT_BYTES + (reader->header.has_sums ? BUFFER_SUM_RECORD_BYTES : 0);

    return mark && (size_t)(mark - records.bytes) + sizeof(END_MARK) + tail != size;
}

static bool ends_in_sum(struct cursor records)
{
    return records.size >= BUFFER_SUM_RECORD_BYTES &&
           !memcmp(records.bytes + records.size - BUFFER_SUM_RECORD_BYTES, BUFFER_SUM_LABEL,
                   sizeof(BUFFER_SUM_LABEL) - 1);
}

/* Takes the sum off the records. */
static enum buffer_result check_sum(struct log_reader *reader, struct cursor *records)
{
    size_t size = MLPD_BUFFER_HEADER_BYTES + records->size, damage = SIZE_MAX;

    if (!reader->header.has_sums && ends_in_sum(*records)) { /* the header should have said so */
        if (!reader->damage)
            reader->damage = log_input_describe_damage(reader->input, 0, reader->offset);
        return BUFFER_NOT_A_BUFFER;
    }
    if (!reader->header.has_sums)
        return BUFFER_READ;
    if (records->size >= BUFFER_SUM_RECORD_BYTES &&
        sum_holds(reader->bytes->data, size, size - SUM_BYTES, reader->damage ? NULL : &damage)) {
        records->size -= BUFFER_SUM_RECORD_BYTES;
        return BUFFER_READ;
    }
    if (damage == SIZE_MAX)
        note_damage(reader, 0, size);
    else
        note_damage(reader, damage, damage);
    return BUFFER_DAMAGED;
}

static enum buffer_result take_buffer(struct log_reader *reader, struct log_buffer *buffer)
{
    reader->offset = log_input_offset(reader->input);

    struct cursor header = read_bytes(reader, 0, MLPD_BUFFER_HEADER_BYTES);
    uint64_t magic = cursor_uint_at(header, 0, 4), size = cursor_uint_at(header, 4, 4);

    if (header.failed)
        return header.size ? BUFFER_CUT : BUFFER_NONE;
    if (magic != MLPD_BUFFER_MAGIC || size > MAX_LOG_BUFFER_BYTES) {
        note_damage(reader, 0, 8);
        return BUFFER_NOT_A_BUFFER;
    }
    cursor_take(&header, 8);
    *buffer = (struct log_buffer){.time_ns = cursor_uint(&header, 8)};
    buffer->pointer_base = cursor_uint(&header, 8);
    buffer->object_base = cursor_uint(&header, 8);
    buffer->thread = cursor_uint(&header, 8);
    buffer->method = cursor_uint(&header, 8);
    buffer->records = read_bytes(reader, MLPD_BUFFER_HEADER_BYTES, size);
    if (!buffer->records.failed)
        return check_sum(reader, &buffer->records);
    if (!runs_past_end(reader, buffer->records, size))
        return BUFFER_CUT;
    note_damage(reader, 4, 8);
    return BUFFER_NOT_A_BUFFER;
}

static enum buffer_result read_buffers(struct log_reader *reader, const struct log_options *options,
                                       struct log_decoder *decoder)
{
    g_autoptr(LogRecords) records = log_records_new();
    enum buffer_result result = BUFFER_CUT;

    while (!reader->header.is_cut && decoder->extension_version <= EXTENSION_VERSION) {
        result = take_buffer(reader, &decoder->buffer);
        if (result == BUFFER_DAMAGED)
            continue;
        if (result != BUFFER_READ)
            break;

        size_t size = MLPD_BUFFER_HEADER_BYTES + decoder->buffer.records.size;

        if (!log_records_read(records, decoder))
            note_damage(reader, 0, size);
        if (options->on_progress)
            options->on_progress(options->context, log_input_file_bytes(reader->input));
    }
    return result;
}

static void finish(struct log_reader *reader, struct log_decoder *decoder,
                   enum buffer_result result)
{
    struct event_sink sink = decoder->sink;
    bool needs_end_mark = !decoder->mono || mono_log_finish(decoder->mono, decoder->latest_ns);

    log_names_finish(decoder->names);
    if (decoder->mono)
        event_emit(sink, &(struct event){EVENT_PROGRESS, .time_ns = decoder->latest_ns});
    if (log_input_is_damaged(reader->input) ||
        (log_input_has_trailer(reader->input) && (result == BUFFER_CUT || decoder->has_end)))
        note_damage(reader, 0, 0);
    if (reader->damage) {
        g_autofree char *text = g_strdup_printf("%s is %s. What cannot be read is left out.",
                                                reader->name, reader->damage);

        event_emit(sink, &(struct event){EVENT_DAMAGE, .warning = text});
    } else if (result == BUFFER_NONE && !log_input_is_cut(reader->input) &&
               (decoder->has_end || !needs_end_mark)) {
        event_emit(sink, &(struct event){EVENT_END, .time_ns = decoder->latest_ns});
    }
}

bool log_reader_read(struct log_reader *reader, const struct log_options *options, GError **error)
{
    g_autoptr(LogDecoder) decoder =
        decoder_new(&reader->header, options->catalog, options->sink, options->respell);
    enum buffer_result result = read_buffers(reader, options, decoder);

    if (!check_file(reader, error))
        return false;
    if (decoder->extension_version > EXTENSION_VERSION)
        return fail(error, ERROR_FAILED,
                    "%s is a log of version %" PRIu64 ", and this allocbpf reads up to %d.\n"
                    "Read it with a newer allocbpf.",
                    reader->name, decoder->extension_version, EXTENSION_VERSION);
    finish(reader, decoder, result);
    return true;
}
