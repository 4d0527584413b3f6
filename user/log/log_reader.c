#include "log_reader.h"

#include "buffer_sum.h"
#include "codecs/codec.h"

#include <allocbpf/error.h>
#include <errno.h>
#include <inttypes.h>

/* A closed log ends in this text, and then a sync point, and then any sum. */
#define END_MARK EXTENSION_PREFIX "end"
#define SYNC_POINT_BYTES 3

struct log_reader {
    char *name;
    struct log_input input;
    struct log_header header;
    void *states[CODEC_COUNT];
    struct {
        void (*read)(struct log_decoder *decoder);
        void *state;
    } readers[UINT8_MAX + 1]; /* by a record's first byte */
    GStringChunk *strings;    /* of a buffer's extension records */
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
    return !ferror(reader->input.file) ||
           fail(error, ERROR_FAILED, "cannot read %s: %s.\nGive the path of an .mlpd file.",
                reader->name, g_strerror(errno));
}

struct log_reader *log_reader_open(FILE *file, const char *name, GError **error)
{
    g_autoptr(LogReader) reader = g_new0(struct log_reader, 1);

    reader->name = g_strdup(name);
    reader->strings = g_string_chunk_new(1024);
    log_input_init(&reader->input, file);
    if (!check_file(reader, error) ||
        !log_header_read(&reader->input, name, &reader->header, error))
        return NULL;
    return g_steal_pointer(&reader);
}

void log_reader_free(struct log_reader *reader)
{
    if (!reader)
        return;
    codec_states_clear(reader->states);
    g_string_chunk_free(reader->strings);
    g_free(reader->header.arguments);
    log_input_clear(&reader->input);
    g_free(reader->name);
    g_free(reader);
}

bool log_reader_is_ours(const struct log_reader *reader)
{
    return reader->header.is_ours;
}

uint64_t log_reader_wall_time_ms(const struct log_reader *reader)
{
    return reader->header.wall_time_ms;
}

/* From `place` up to `end` in the last buffer. */
static void note_damage(struct log_reader *reader, size_t place, size_t end)
{
    log_input_note_damage(&reader->input, reader->input.offset + place, reader->input.offset + end);
}

/* A buffer that claims too many bytes looks like a cut one, but it may hold the log's very end. */
static bool runs_past_end(const struct log_reader *reader, struct cursor records, size_t size)
{
    const uint8_t *mark = memmem(records.bytes, records.size, END_MARK, sizeof(END_MARK));
    size_t tail = SYNC_POINT_BYTES + (reader->header.has_sums ? BUFFER_SUM_RECORD_BYTES : 0);

    return mark && (size_t)(mark - records.bytes) + sizeof(END_MARK) + tail != size;
}

/* Takes the sum off the records. */
static enum buffer_result check_sum(struct log_reader *reader, struct cursor *records)
{
    struct log_input *input = &reader->input;
    size_t size = input->part->len, damage = SIZE_MAX;
    bool has_room = records->size >= BUFFER_SUM_RECORD_BYTES;

    if (!reader->header.has_sums) {
        if (!has_room || memcmp(input->part->data + size - BUFFER_SUM_RECORD_BYTES,
                                BUFFER_SUM_LABEL, sizeof(BUFFER_SUM_LABEL) - 1) != 0)
            return BUFFER_READ;
        log_input_note_damage(input, 0, input->offset); /* the header should have told of sums */
        return BUFFER_NOT_A_BUFFER;
    }
    if (has_room &&
        sum_holds(input->part->data, size, size - SUM_BYTES, input->damage ? NULL : &damage)) {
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
    log_input_next_part(&reader->input);

    struct cursor header = log_input_take(&reader->input, MLPD_BUFFER_HEADER_BYTES);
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
    buffer->records = log_input_take(&reader->input, size);
    if (!buffer->records.failed)
        return check_sum(reader, &buffer->records);
    if (!runs_past_end(reader, buffer->records, size))
        return BUFFER_CUT;
    note_damage(reader, 4, 8);
    return BUFFER_NOT_A_BUFFER;
}

static void read_extension(struct log_reader *reader, struct log_decoder *decoder,
                           const struct kind_codec *row)
{
    struct event event = decoder_event(decoder, row->kind);

    extension_parse(&row->extension, decoder->text, &event, reader->strings);

    struct event_site site = event_site(&event);

    if (event_traits(row->kind)->type_at)
        site.type = log_names_class(decoder->names, site.type);
    site.stack = log_names_id(decoder->names, ID_STACK, site.stack);
    event_set_site(&event, site);
    (row->read ? row->read : decoder_emit)(decoder, &event);
}

/* Returns false, and takes nothing, if the root region is a real one. */
static bool take_extension(struct log_reader *reader, struct log_decoder *decoder)
{
    struct cursor start = decoder->buffer.records;

    skip_fields(decoder, "su");

    uint8_t source = take_byte(decoder);

    take_pointer(decoder);
    decoder->text = take_string(decoder);
    if (source || !g_str_has_prefix(decoder->text, EXTENSION_PREFIX)) {
        decoder->buffer.records = start;
        return false;
    }
    for (size_t i = 0; i < CODEC_COUNT; i++) {
        for (const struct kind_codec *row = codecs[i]->kinds; kind_codec_is_row(row); row++) {
            if (extension_matches(&row->extension, decoder->text)) {
                decoder->state = reader->states[i];
                read_extension(reader, decoder, row);
                return true;
            }
        }
    }
    return true;
}

static void begin_monos_log(struct log_decoder *decoder)
{
    const struct log_header *header = decoder->header;
    mode_set modes = 0;

    for (size_t i = 0; i < CODEC_COUNT; i++) {
        if (codecs[i]->mono_option && mono_log_has_option(header, codecs[i]->mono_option))
            modes |= event_traits(codecs[i]->kinds->kind)->mode;
    }
    decoder->mono =
        mono_log_new(header, header->time_ns ? header->time_ns : decoder->buffer.time_ns, modes,
                     decoder->catalog, decoder->names, decoder->sink);
}

/* Returns false at one that makes no sense. Records carry no length, so the rest are then lost. */
static bool read_records(struct log_reader *reader, struct log_decoder *decoder)
{
    struct log_buffer *buffer = &decoder->buffer;

    if (!decoder->header->is_ours && !decoder->mono)
        begin_monos_log(decoder);
    buffer->thread = decoder_thread(decoder, buffer->thread);
    while (cursor_left(&buffer->records)) {
        uint8_t record = decoder->record = take_byte(decoder);

        buffer->time_ns += take_unsigned(decoder);
        if (record == MLPD_ROOT_REGION && take_extension(reader, decoder))
            continue;
        decoder->state = reader->readers[record].state;
        if (reader->readers[record].read)
            reader->readers[record].read(decoder);
        else
            decoder_require(decoder, false);
    }
    if (!decoder_has_failed(decoder))
        decoder->latest_ns = MAX(decoder->latest_ns, buffer->time_ns);
    g_string_chunk_clear(reader->strings);
    return !decoder_has_failed(decoder);
}

static void start_codecs(struct log_reader *reader)
{
    codec_states_init(reader->states);
    for (size_t i = 0; i < CODEC_COUNT; i++) {
        for (const struct record_codec *row = codecs[i]->records; row->read; row++) {
            for (unsigned byte = row->record; byte <= (row->record | row->flags); byte++) {
                if ((byte & ~row->flags) != row->record)
                    continue;
                reader->readers[byte].read = row->read;
                reader->readers[byte].state = reader->states[i];
            }
        }
    }
}

static void finish(struct log_reader *reader, struct log_decoder *decoder,
                   enum buffer_result result)
{
    struct event_sink sink = decoder->sink;
    bool needs_end_mark = !decoder->mono || mono_log_finish(decoder->mono, decoder->latest_ns);

    log_names_finish(decoder->names);
    if (decoder->mono)
        event_emit(sink, &(struct event){EVENT_PROGRESS, .time_ns = decoder->latest_ns});
    if (log_input_is_damaged(&reader->input) ||
        (log_input_has_trailer(&reader->input) && (result == BUFFER_CUT || decoder->has_end)))
        note_damage(reader, 0, 0);
    if (reader->input.damage) {
        g_autofree char *text =
            g_strdup_printf("%s is damaged %s. What cannot be read is left out.", reader->name,
                            reader->input.damage);

        event_emit(sink, &(struct event){EVENT_DAMAGE, .warning = text});
    } else if (result == BUFFER_NONE && !log_input_is_cut(&reader->input) &&
               (decoder->has_end || !needs_end_mark)) {
        event_emit(sink, &(struct event){EVENT_END, .time_ns = decoder->latest_ns});
    }
}

bool log_reader_read(struct log_reader *reader, const struct log_options *options, GError **error)
{
    g_autoptr(LogDecoder) decoder =
        decoder_new(&reader->header, options->catalog, options->sink, options->respell);
    enum buffer_result result = reader->input.has_run_out ? BUFFER_CUT : BUFFER_READ;

    start_codecs(reader);
    while ((result == BUFFER_READ || result == BUFFER_DAMAGED) &&
           decoder->extension_version <= EXTENSION_VERSION) {
        result = take_buffer(reader, &decoder->buffer);
        if (result == BUFFER_READ && !read_records(reader, decoder))
            note_damage(reader, 0, MLPD_BUFFER_HEADER_BYTES + decoder->buffer.records.size);
        if (options->on_progress)
            options->on_progress(options->context, reader->input.file_bytes);
    }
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
